"""The layers that rearrange values and compute none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from trtllm_gate.standins.engines.graph.enums import GatherMode, LayerType, SampleMode
from trtllm_gate.standins.engines.graph.facts import (
    DYNAMIC,
    INTEGERS,
    Facts,
    Shape,
    require,
    same_size,
    same_type,
    volume,
)
from trtllm_gate.standins.engines.graph.layer import Inputs, Layer, optional
from trtllm_gate.standins.errors import NoStandIn


class Identity(Layer):
    type = LayerType.IDENTITY

    def only_moves(self, index: int) -> bool:
        return index == 0

    def infer(self, inputs: Inputs) -> Facts:
        return Facts(inputs[0].dtype, inputs[0].shape)

    def run(self, inputs: Inputs, output: Facts) -> Any:
        return inputs[0]


@dataclass(eq=False, repr=False, kw_only=True)
class Shuffle(Layer):
    """A reshape and then a transposition. A second input takes the place of `reshape_dims`."""

    type = LayerType.SHUFFLE

    reshape_dims: Sequence[int] | None = None
    second_transpose: Sequence[int] | None = None
    zero_is_placeholder: bool = True

    def only_moves(self, index: int) -> bool:
        return index == 0

    def infer(self, inputs: Inputs) -> Facts:
        shape = inputs[0].shape
        if optional(inputs, 1):
            shape = self._reshaped(shape, inputs[1].sizes())
        elif self.reshape_dims is not None:
            shape = self._reshaped(shape, self.reshape_dims)
        if self.second_transpose is not None:
            order = list(self.second_transpose)
            require(sorted(order) == list(range(len(shape))), f"Invalid permutation {order}.")
            shape = tuple(shape[axis] for axis in order)
        return Facts(inputs[0].dtype, shape)

    def _reshaped(self, old: Shape, wanted: Sequence[int | None]) -> Shape:
        wildcards = [axis for axis, size in enumerate(wanted) if size == -1]
        require(len(wildcards) <= 1, "Reshape dimensions have more than one -1 wildcard.")
        new = []
        for axis, size in enumerate(wanted):
            if size == 0 and self.zero_is_placeholder:
                require(axis < len(old), "Reshape placeholder 0 has no corresponding input axis.")
                new.append(old[axis])
            elif size == -1:
                new.append(1)  # until the others are multiplied
            else:
                new.append(DYNAMIC if size is None else size)
        before, after = volume(old), volume(new)
        if DYNAMIC in (before, after):
            return tuple(DYNAMIC if axis in wildcards else size for axis, size in enumerate(new))
        if wildcards:
            solvable = after > 0 and before % after == 0
            require(solvable, "reshape dimension with -1 wildcard has no unique solution.")
            new[wildcards[0]] = before // after
        change = f"Reshape would change volume {before} to {math.prod(new)}."
        require(math.prod(new) == before, f"reshaping failed for tensor. {change}")
        return tuple(new)

    def run(self, inputs: Inputs, output: Facts) -> Any:
        if self.second_transpose is None:
            return inputs[0].reshape(output.shape)
        order = list(self.second_transpose)
        before = [output.shape[order.index(axis)] for axis in range(len(order))]
        return inputs[0].reshape(before).permute(order)


@dataclass(eq=False, repr=False, kw_only=True)
class Slice(Layer):
    """Inputs 1 to 3 take the places of the three settings. A stride of 0 repeats an element."""

    type = LayerType.SLICE

    start: Sequence[int]
    shape: Sequence[int]
    stride: Sequence[int]
    mode: Any = SampleMode.STRICT_BOUNDS

    def only_moves(self, index: int) -> bool:
        return index == 0

    def infer(self, inputs: Inputs) -> Facts:
        if self.mode != SampleMode.STRICT_BOUNDS:
            raise NoStandIn(f"ISliceLayer with {self.mode}")
        data = inputs[0]
        starts = inputs[1].sizes() if optional(inputs, 1) else self.start
        sizes = inputs[2].sizes() if optional(inputs, 2) else self.shape
        strides = inputs[3].sizes() if optional(inputs, 3) else self.stride
        require(
            len(starts) == len(sizes) == len(strides) == data.rank,
            "ISliceLayer needs a start, a size and a stride for each axis of its input.",
        )
        for axis, extent in enumerate(data.shape):
            start, size, stride = starts[axis], sizes[axis], strides[axis]
            require(size is None or size >= 0, f"ISliceLayer has negative size on axis {axis}.")
            if extent != DYNAMIC and size and start is not None and stride is not None:
                inside = 0 <= start < extent and 0 <= start + (size - 1) * stride < extent
                require(inside, f"ISliceLayer has out of bounds access on axis {axis}.")
        return Facts(data.dtype, tuple(DYNAMIC if size is None else size for size in sizes))

    def run(self, inputs: Inputs, output: Facts) -> Any:
        data = inputs[0]
        starts = self.start if optional(inputs, 1) is None else inputs[1].tolist()
        strides = self.stride if optional(inputs, 3) is None else inputs[3].tolist()
        if 0 in output.shape:
            return data.new_empty(output.shape)
        for axis, size in enumerate(output.shape):
            if strides[axis] == 1:
                data = data.narrow(axis, starts[axis], size)
            else:
                data = data.index_select(axis, starts[axis] + strides[axis] * torch.arange(size))
        return data


@dataclass(eq=False, repr=False, kw_only=True)
class Gather(Layer):
    """An index that is out of range gives zeros and no error, as TensorRT documents."""

    type = LayerType.GATHER

    axis: int = 0
    mode: Any = GatherMode.DEFAULT

    def only_moves(self, index: int) -> bool:
        return index == 0

    def infer(self, inputs: Inputs) -> Facts:
        data, indices = inputs
        require(indices.dtype in INTEGERS, "IGatherLayer indices must have type Int32 or Int64.")
        require(0 <= self.axis < data.rank, f"IGatherLayer has no axis {self.axis}.")
        if self.mode == GatherMode.ELEMENT:
            require(data.rank == indices.rank, "IGatherLayer inputs must have the same rank.")
            return Facts(data.dtype, indices.shape)
        if self.mode != GatherMode.DEFAULT:
            raise NoStandIn(f"IGatherLayer with {self.mode}")
        shape = (*data.shape[: self.axis], *indices.shape, *data.shape[self.axis + 1 :])
        return Facts(data.dtype, shape)

    def run(self, inputs: Inputs, output: Facts) -> Any:
        data, indices = inputs[0], inputs[1].long()
        extent = data.shape[self.axis]
        if indices.numel() and not 0 <= indices.min().item() <= indices.max().item() < extent:
            zeros = data.new_zeros((*data.shape[: self.axis], 1, *data.shape[self.axis + 1 :]))
            data = torch.cat([data, zeros], self.axis)
            indices = torch.where(indices < 0, indices + extent, indices)
            indices = torch.where((indices < 0) | (indices > extent), extent, indices)
        if self.mode == GatherMode.ELEMENT:
            return data.gather(self.axis, indices)
        return data.index_select(self.axis, indices.flatten()).reshape(output.shape)


@dataclass(eq=False, repr=False, kw_only=True)
class Concatenation(Layer):
    type = LayerType.CONCATENATION

    axis: int = 0

    def only_moves(self, index: int) -> bool:
        return True

    def infer(self, inputs: Inputs) -> Facts:
        dtype = same_type("IConcatenationLayer", inputs)
        mismatch = "all concat input tensors must have the same dimensions except on the axis."
        require(len({each.rank for each in inputs}) == 1, mismatch)
        require(0 <= self.axis < inputs[0].rank, f"IConcatenationLayer has no axis {self.axis}.")
        shape = []
        for axis, sizes in enumerate(zip(*(each.shape for each in inputs), strict=True)):
            if axis == self.axis:
                shape.append(DYNAMIC if DYNAMIC in sizes else sum(sizes))
            else:
                shape.append(max(same_size(max(sizes), size, mismatch) for size in sizes))
        return Facts(dtype, tuple(shape))

    def run(self, inputs: Inputs, output: Facts) -> Any:
        return torch.cat(list(inputs), self.axis)
