"""The small types of TensorRT's interface."""

import ctypes
import functools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from trtllm_gate.standins.engines.graph.enums import DataType
from trtllm_gate.standins.engines.graph.facts import torch_type
from trtllm_gate.standins.errors import refusal


class Dims(tuple[int, ...]):
    def __new__(cls, sizes: Iterable[int] = ()) -> "Dims":
        return super().__new__(cls, map(operator.index, sizes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, tuple)) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class InvalidDims:
    """The shape of a tensor after an error. Its length is -1, which Python refuses."""

    def __len__(self) -> int:
        return -1

    def __iter__(self) -> Iterator[int]:
        raise refusal(ValueError("__len__() should return >= 0"))


@dataclass
class Weights:
    """Memory that the caller owns. It may be filled at any time before the build."""

    dtype: Any = DataType.FLOAT
    address: int = 0
    size: int = 0

    @functools.cached_property
    def view(self) -> torch.Tensor:
        dtype = torch_type(self.dtype)
        if self.size == 0:
            return torch.empty(0, dtype=dtype)
        memory = (ctypes.c_char * (self.size * dtype.itemsize)).from_address(self.address)
        return torch.frombuffer(memory, dtype=dtype)


class IHostMemory(bytes):
    @property
    def nbytes(self) -> int:
        return len(self)

    def __enter__(self) -> "IHostMemory":
        return self

    def __exit__(self, *error: object) -> None:
        """Python frees it."""
