"""What `import tensorrt` gives a release's own Python."""

import math
import re
from functools import cache
from typing import Any

from trtllm_gate.standins.engines.graph import enums
from trtllm_gate.standins.engines.graph.enums import DataType
from trtllm_gate.standins.engines.tensorrt.builder import (
    Builder,
    IBuilderConfig,
    IOptimizationProfile,
    ITimingCache,
)
from trtllm_gate.standins.engines.tensorrt.layers import ILayer, ITensor
from trtllm_gate.standins.engines.tensorrt.logger import Logger
from trtllm_gate.standins.engines.tensorrt.network import INetworkDefinition
from trtllm_gate.standins.engines.tensorrt.registry import (
    PluginField,
    PluginFieldCollection,
    get_plugin_registry,
)
from trtllm_gate.standins.engines.tensorrt.runtime import ICudaEngine, IExecutionContext, Runtime
from trtllm_gate.standins.engines.tensorrt.values import Dims, IHostMemory, Weights
from trtllm_gate.standins.stubs import stub

__all__ = [
    "Builder",
    "DataType",
    "Dims",
    "IBuilderConfig",
    "ICudaEngine",
    "IExecutionContext",
    "IHostMemory",
    "ILayer",
    "INetworkDefinition",
    "IOptimizationProfile",
    "ITensor",
    "ITimingCache",
    "Logger",
    "PluginField",
    "PluginFieldCollection",
    "Runtime",
    "Weights",
    "get_plugin_registry",
]
__version__ = "10.14.1"

float32, float16, bfloat16 = DataType.FLOAT, DataType.HALF, DataType.BF16
int4, int8, int32, int64 = DataType.INT4, DataType.INT8, DataType.INT32, DataType.INT64
uint8, bool, fp4, fp8 = DataType.UINT8, DataType.BOOL, DataType.FP4, DataType.FP8
volume = math.prod


@cache
def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    if re.fullmatch(r"I\w+Layer", name):
        return ILayer  # one class serves every kind of layer
    if name[0].isupper() and name in vars(enums):
        return getattr(enums, name)
    return stub(f"tensorrt.{name}")
