"""The registry from which a release gets its plugins."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trtllm_gate.standins.engines.plugins.bert_attention import BertAttention
from trtllm_gate.standins.engines.plugins.gpt_attention import GPTAttention
from trtllm_gate.standins.engines.plugins.matmul import Gemm, WeightOnlyQuantMatmul
from trtllm_gate.standins.engines.plugins.plugin import Plugin
from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.native import Native

_NAMESPACE = "tensorrt_llm"
_PLUGINS = {
    kind.__name__: kind for kind in (BertAttention, Gemm, GPTAttention, WeightOnlyQuantMatmul)
}


@dataclass
class PluginField:
    name: str
    data: Any
    type: Any


class PluginFieldCollection(list[PluginField]):
    pass


class IPluginV2(Native):
    plugin_namespace = _NAMESPACE

    def __init__(self, kind: type[Plugin], fields: dict[str, Any]) -> None:
        self.kind = kind
        self.fields = fields
        self.plugin_type = kind.__name__
        self.num_outputs = 1


class IPluginCreator(Native):
    def __init__(self, kind: type[Plugin]) -> None:
        self._kind = kind

    def create_plugin(self, name: str, field_collection: Iterable[PluginField]) -> IPluginV2:
        fields = {field.name: np.squeeze(field.data).tolist() for field in field_collection}
        self._kind.check_fields(fields)
        return IPluginV2(self._kind, fields)


class IPluginRegistry(Native):
    def get_plugin_creator(self, type: str, version: str, namespace: str = "") -> IPluginCreator:
        if type not in _PLUGINS or (version, namespace) != ("1", _NAMESPACE):
            raise NoStandIn(f"the {type} plugin")
        return IPluginCreator(_PLUGINS[type])


def get_plugin_registry() -> IPluginRegistry:
    return IPluginRegistry()
