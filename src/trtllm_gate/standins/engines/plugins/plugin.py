"""What the plugins have in common: their fields, and the check that we have what those ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from trtllm_gate.standins.cuda.memory import illegal_access
from trtllm_gate.standins.engines.graph.enums import DataType, LayerType
from trtllm_gate.standins.engines.graph.facts import Facts, require, torch_type, type_name
from trtllm_gate.standins.engines.graph.layer import Layer
from trtllm_gate.standins.errors import NoStandIn


@dataclass(eq=False, repr=False, kw_only=True)
class Plugin(Layer):
    """A field in neither table is taken for a feature that we lack, and must be 0."""

    type = LayerType.PLUGIN_V2
    any_value: ClassVar[tuple[str, ...]] = ()
    some_values: ClassVar[Mapping[str, tuple[float, ...]]] = {}

    fields: dict[str, Any]

    @classmethod
    def check_fields(cls, fields: Mapping[str, Any]) -> None:
        for name, value in fields.items():
            if name == "type_id" or name in cls.any_value:
                continue
            if value not in cls.some_values.get(name, (0,)):
                raise NoStandIn(f"the {cls.__name__} plugin with {name}={value}")

    @property
    def dtype(self) -> torch.dtype:
        return torch_type(DataType(self.fields["type_id"]))

    def updated_inputs(self, count: int) -> list[int]:
        """Which of `count` inputs are changed in place, and are further outputs."""
        return []


def require_type(facts: Facts, dtype: torch.dtype, what: str) -> None:
    require(
        facts.dtype == dtype,
        "could not find any supported formats consistent with input/output data types: "
        f"{what} is {type_name(facts.dtype)}, and the plugin takes {type_name(dtype)}.",
    )


def rows_of(lengths: Sequence[int], batch: torch.Tensor) -> list[slice]:
    """Each sequence's tokens, in a packed [tokens, width] or a padded [batch, longest, width]."""
    padded = batch.dim() == 3
    room = batch.shape[:-1].numel()
    rows, start = [], 0
    for length in lengths:
        if start + length > room or (padded and length > batch.shape[1]):
            raise illegal_access(f"lengths {list(lengths)} in a tensor of {list(batch.shape)}")
        rows.append(slice(start, start + length))
        start += batch.shape[1] if padded else length
    return rows
