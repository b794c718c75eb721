"""The answers that a tree's Python needs from TensorRT, MPI and the GPU: one H100, one process."""

from enum import Enum, IntEnum
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch

_TYPES = {
    **{"float32": "FLOAT", "float16": "HALF", "bfloat16": "BF16"},
    **{name: name.upper() for name in ("int4", "int8", "int32", "int64", "uint8", "bool")},
    **{name: name.upper() for name in ("fp4", "fp8")},
}
DataType: Any = Enum("DataType", list(_TYPES.values()))  # type: ignore[misc]
GPU = SimpleNamespace(name="NVIDIA H100 80GB HBM3", major=9, minor=0, total_memory=80 << 30)


class KVCacheType(str, Enum):
    CONTINUOUS = "CONTINUOUS"
    PAGED = "PAGED"
    DISABLED = "DISABLED"

    @classmethod
    def _missing_(cls, value: object) -> "KVCacheType":
        return cls[str(value).upper().removeprefix("KVCACHETYPE.")]

    from_string = _missing_


def facts() -> dict[str, object]:
    return {
        **{f"tensorrt.{alias}": DataType[name] for alias, name in _TYPES.items()},
        "tensorrt.DataType": DataType,
        "tensorrt.__version__": "10.11.0",
        "tensorrt.Builder": _Builder,
        "tensorrt.ITimingCache": object,
        "tensorrt.NetworkDefinitionCreationFlag": IntEnum("Flag", ["STRONGLY_TYPED"]),
        "tensorrt_llm.bindings.KVCacheType": KVCacheType,
        "tensorrt_llm.bindings.BuildInfo.ENABLE_MULTI_DEVICE": False,
        "pynvml.__version__": "12.0.0",
        "pynvml.nvmlSystemGetDriverVersion": lambda: "580",
        "mpi4py.MPI": MagicMock(COMM_WORLD=_Alone()),
    }


def pretend_gpu() -> None:
    torch.set_num_threads(1)  # the tensors are tiny
    answers = {
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "get_device_name": GPU.name,
        "get_device_capability": (GPU.major, GPU.minor),
        "get_device_properties": GPU,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, MagicMock(return_value=answer))
    operators: Any = torch.ops.trtllm
    operators.symmetric_quantize_last_axis_of_batched_matrix = _quantize


def _quantize(weight: torch.Tensor, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """The real operator also reorders the values for its GPU. Only shapes and types count here."""
    scales = weight.abs().amax(dim=-2) / 128
    return (weight / scales).to(dtype), scales


class _Builder:
    def __init__(self, logger: object) -> None:
        self.create_builder_config = MagicMock()

    def create_network(self, flags: int) -> MagicMock:
        return MagicMock(add_input=lambda name, dtype, shape: MagicMock(dtype=dtype, shape=shape))


class _Alone:
    def Get_rank(self) -> int:
        return 0

    def Get_size(self) -> int:
        return 1

    def Split_type(self, *_: object, **__: object) -> "_Alone":
        return self
