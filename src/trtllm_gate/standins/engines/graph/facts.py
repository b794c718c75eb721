"""What is known about a tensor before the engine runs, and the rules that many layers share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from trtllm_gate.standins.engines.graph.enums import DataType
from trtllm_gate.standins.errors import NoStandIn

Shape = tuple[int, ...]

DYNAMIC = -1  # a size that depends on the engine's inputs
UNKNOWN = -(2**31)  # such a size, or any other number that is not known yet, among `Facts.values`
INTEGERS = (torch.int32, torch.int64)
_MOST_TRACKED = 8  # a shape has at most this many sizes

TORCH_TYPES = {
    DataType.FLOAT: torch.float32,
    DataType.HALF: torch.float16,
    DataType.BF16: torch.bfloat16,
    DataType.INT8: torch.int8,
    DataType.UINT8: torch.uint8,
    DataType.INT32: torch.int32,
    DataType.INT64: torch.int64,
    DataType.BOOL: torch.bool,
}
TENSORRT_TYPES = {ours: theirs for theirs, ours in TORCH_TYPES.items()}


class BrokenRule(Exception):
    """TensorRT would refuse this. The text is for its log."""


@dataclass(frozen=True, eq=False)
class Facts:
    """Sizes are computed in the graph itself, so small integer tensors also have `values`."""

    dtype: torch.dtype
    shape: Shape
    values: torch.Tensor | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def can_hold_sizes(self) -> bool:
        small = DYNAMIC not in self.shape and math.prod(self.shape) <= _MOST_TRACKED
        return small and self.dtype in (*INTEGERS, torch.bool)

    @cached_property
    def is_known(self) -> bool:
        return self.values is not None and UNKNOWN not in self.values.flatten().tolist()

    def sizes(self) -> list[int | None]:
        """The values of a tensor that a layer takes as a shape. None is not known yet."""
        require(self.dtype in INTEGERS, "A shape tensor must have type Int32 or Int64.")
        require(self.rank == 1 and self.can_hold_sizes, "A shape tensor must be a short vector.")
        if self.values is None:
            return [None] * self.shape[0]
        return [None if value == UNKNOWN else value for value in self.values.tolist()]


def require(condition: object, message: str) -> None:
    if not condition:
        raise BrokenRule(message)


def torch_type(dtype: object) -> torch.dtype:
    if dtype not in TORCH_TYPES:
        raise NoStandIn(f"tensors of type {dtype}")
    return TORCH_TYPES[dtype]


def type_name(dtype: torch.dtype) -> str:
    return str(TENSORRT_TYPES[dtype].name).capitalize()


def same_type(what: str, tensors: Sequence[Facts]) -> torch.dtype:
    """A strongly typed network converts nothing by itself."""
    names = dict.fromkeys(type_name(tensor.dtype) for tensor in tensors)
    listed = " and ".join(names)
    require(len(names) == 1, f"{what} must have same input types. But they are of types {listed}.")
    return tensors[0].dtype


def same_size(first: int, second: int, what: str) -> int:
    if DYNAMIC in (first, second):
        return max(first, second)
    require(first == second, f"{what} Condition '==' violated: {first} != {second}.")
    return first


def broadcast(left: Shape, right: Shape) -> Shape:
    """Unlike torch, TensorRT wants equal ranks. Its message names the right operand first."""
    require(
        len(left) == len(right),
        f"Inputs must have the same number of dimensions: {list(left)} and {list(right)}.",
    )
    shape = []
    for ours, theirs in zip(left, right, strict=True):
        if ours == 1:
            shape.append(theirs)
        elif theirs == 1:
            shape.append(ours)
        elif ours == theirs or DYNAMIC in (ours, theirs):
            shape.append(max(ours, theirs))
        else:
            raise BrokenRule(
                "dimensions not compatible for elementwise. Broadcast has incompatible dimensions: "
                f"{theirs} != {ours} && {theirs} != 1 && {ours} != 1."
            )
    return tuple(shape)


def axes_of(mask: int, rank: int) -> list[int]:
    """Layers take their axes as the bits of a number."""
    require(0 < mask < 1 << rank, f"Axes {mask:#b} do not fit a tensor of {rank} dimensions.")
    return [axis for axis in range(rank) if mask >> axis & 1]


def volume(shape: Sequence[int]) -> int:
    return DYNAMIC if DYNAMIC in shape else math.prod(shape)
