"""What `import tensorrt` gives a release's own Python."""

from functools import cache
from typing import Any

from trtllm_gate.standins.engines.tensorrt import enums
from trtllm_gate.standins.engines.tensorrt.enums import DataType
from trtllm_gate.standins.engines.tensorrt.logger import Logger as Logger

__version__ = "10.14.1"

float32, float16, bfloat16 = DataType.FLOAT, DataType.HALF, DataType.BF16
int4, int8, int32, int64 = DataType.INT4, DataType.INT8, DataType.INT32, DataType.INT64
uint8, bool, fp4, fp8 = DataType.UINT8, DataType.BOOL, DataType.FP4, DataType.FP8


@cache
def __getattr__(name: str) -> Any:
    """A name that we lack can be an annotation or a base class, and fails when it is used."""
    if name.startswith("_"):
        raise AttributeError(name)
    if hasattr(enums, name):
        return getattr(enums, name)

    def refuse(*_: object, **__: object) -> None:
        from trtllm_gate.standins.errors import NoStandIn

        raise NoStandIn(f"tensorrt.{name}")

    return type(name, (), {"__init__": refuse})
