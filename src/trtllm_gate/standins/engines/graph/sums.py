"""The layers that sum many floating-point terms, and so are computed in float32."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from trtllm_gate.standins.engines.graph.enums import LayerType, MatrixOperation
from trtllm_gate.standins.engines.graph.facts import (
    DYNAMIC,
    Facts,
    axes_of,
    broadcast,
    require,
    same_size,
    same_type,
)
from trtllm_gate.standins.engines.graph.layer import Inputs, Layer, optional
from trtllm_gate.standins.errors import NoStandIn


@dataclass(eq=False, repr=False, kw_only=True)
class SoftMax(Layer):
    type = LayerType.SOFTMAX
    in_float32 = True

    axes: int = 1

    def infer(self, inputs: Inputs) -> Facts:
        require(inputs[0].dtype.is_floating_point, "ISoftMaxLayer needs a floating-point input.")
        require(len(axes_of(self.axes, inputs[0].rank)) == 1, "ISoftMaxLayer takes one axis.")
        return Facts(inputs[0].dtype, inputs[0].shape)

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        return torch.softmax(inputs[0], axes_of(self.axes, output.rank)[0])


@dataclass(eq=False, repr=False, kw_only=True)
class Normalization(Layer):
    """The inputs are the data, the scale and the bias."""

    type = LayerType.NORMALIZATION
    in_float32 = True

    axes: int
    epsilon: float = 1e-5

    def infer(self, inputs: Inputs) -> Facts:
        data, scale, bias = inputs
        axes_of(self.axes, data.rank)
        shape = broadcast(broadcast(data.shape, scale.shape), bias.shape)
        return Facts(same_type("INormalizationLayer", inputs), shape)

    def run(self, inputs: Inputs, output: Facts) -> Any:
        data, scale, bias = inputs
        axes = axes_of(self.axes, output.rank)
        centred = data - data.mean(axes, keepdim=True)
        variance = centred.square().mean(axes, keepdim=True)
        return centred * torch.rsqrt(variance + self.epsilon) * scale + bias


@dataclass(eq=False, repr=False, kw_only=True)
class MatrixMultiply(Layer):
    type = LayerType.MATRIX_MULTIPLY
    in_float32 = True

    op0: Any
    op1: Any

    def infer(self, inputs: Inputs) -> Facts:
        if MatrixOperation.VECTOR in (self.op0, self.op1):
            raise NoStandIn("tensorrt.MatrixOperation.VECTOR")
        left, right = inputs[0].shape, inputs[1].shape
        require(len(left) >= 2 and len(right) >= 2, "IMatrixMultiplyLayer needs matrices.")
        rows, inner = left[-2:] if self.op0 == MatrixOperation.NONE else (left[-1], left[-2])
        other, columns = right[-2:] if self.op1 == MatrixOperation.NONE else (right[-1], right[-2])
        same_size(inner, other, "Attempt to multiply two matrices with mismatching dimensions.")
        shape = (*broadcast(left[:-2], right[:-2]), rows, columns)
        return Facts(same_type("IMatrixMultiplyLayer", inputs), shape)

    def run(self, inputs: Inputs, output: Facts) -> Any:
        left = inputs[0] if self.op0 == MatrixOperation.NONE else inputs[0].mT
        right = inputs[1] if self.op1 == MatrixOperation.NONE else inputs[1].mT
        return left @ right


@dataclass(eq=False, repr=False, kw_only=True)
class Convolution(Layer):
    """In two dimensions. The inputs are the data, the kernel of any shape, and perhaps a bias."""

    type = LayerType.CONVOLUTION
    in_float32 = True

    num_output_maps: int
    kernel_size_nd: Sequence[int]
    stride_nd: Sequence[int] = (1, 1)
    padding_nd: Sequence[int] = (0, 0)
    dilation_nd: Sequence[int] = (1, 1)
    num_groups: int = 1

    def infer(self, inputs: Inputs) -> Facts:
        if len(self.kernel_size_nd) != 2:
            raise NoStandIn(f"IConvolutionLayer in {len(self.kernel_size_nd)} dimensions")
        dtype = same_type("IConvolutionLayer", [each for each in inputs if each])
        require(inputs[0].rank == 4, "IConvolutionLayer needs an input of 4 dimensions.")
        batch, channels, *extents = inputs[0].shape
        height, width = self.kernel_size_nd
        expected = self.num_output_maps * channels // self.num_groups * height * width
        given = torch.Size(inputs[1].shape).numel()
        require(given == expected, f"kernel weights has count {given} but {expected} was expected.")
        sizes = [self._output_size(axis, extent) for axis, extent in enumerate(extents)]
        return Facts(dtype, (batch, self.num_output_maps, *sizes))

    def _output_size(self, axis: int, extent: int) -> int:
        if extent == DYNAMIC:
            return DYNAMIC
        reach = self.dilation_nd[axis] * (self.kernel_size_nd[axis] - 1) + 1
        room = extent + 2 * self.padding_nd[axis] - reach
        require(room >= 0, "IConvolutionLayer has a kernel that is larger than its padded input.")
        return room // self.stride_nd[axis] + 1

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        kernel = inputs[1].reshape(self.num_output_maps, -1, *self.kernel_size_nd)
        return functional.conv2d(
            inputs[0],
            kernel,
            optional(inputs, 2),
            stride=tuple(self.stride_nd),
            padding=tuple(self.padding_nd),
            dilation=tuple(self.dilation_nd),
            groups=self.num_groups,
        )
