"""The layers that apply one function to each element, or along an axis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from trtllm_gate.standins.engines.graph.enums import LayerType
from trtllm_gate.standins.engines.graph.facts import (
    INTEGERS,
    Facts,
    axes_of,
    broadcast,
    require,
    same_type,
)
from trtllm_gate.standins.engines.graph.layer import Inputs, Layer
from trtllm_gate.standins.errors import NoStandIn

Functions = dict[str, Callable[..., torch.Tensor]]


def _divide(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    return torch.div(left, right, rounding_mode=None if left.is_floating_point() else "trunc")


_ARITHMETIC: Functions = {
    "SUM": torch.add,
    "SUB": torch.sub,
    "PROD": torch.mul,
    "DIV": _divide,
    "FLOOR_DIV": torch.floor_divide,
    "POW": torch.pow,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
}
_COMPARISONS: Functions = {"EQUAL": torch.eq, "GREATER": torch.gt, "LESS": torch.lt}
_LOGIC: Functions = {"AND": torch.logical_and, "OR": torch.logical_or, "XOR": torch.logical_xor}
_BINARY = _ARITHMETIC | _COMPARISONS | _LOGIC
_UNARY: Functions = {
    "ABS": torch.abs,
    "COS": torch.cos,
    "ERF": torch.erf,
    "EXP": torch.exp,
    "LOG": torch.log,
    "NEG": torch.neg,
    "NOT": torch.logical_not,
    "RECIP": torch.reciprocal,
    "ROUND": torch.round,
    "SIN": torch.sin,
    "SQRT": torch.sqrt,
}
_ACTIVATIONS: Functions = {"RELU": torch.relu, "SIGMOID": torch.sigmoid, "TANH": torch.tanh}
_REDUCTIONS: Functions = {"SUM": torch.sum, "AVG": torch.mean, "MIN": torch.amin, "MAX": torch.amax}


def _function(functions: Functions, operation: Any) -> Callable[..., torch.Tensor]:
    if operation.name not in functions:
        raise NoStandIn(f"tensorrt.{operation}")
    return functions[operation.name]


def _require_floats(layer: str, facts: Facts) -> None:
    require(facts.dtype.is_floating_point, f"{layer} needs a floating-point input.")


@dataclass(eq=False, repr=False, kw_only=True)
class Cast(Layer):
    type = LayerType.CAST

    to_type: torch.dtype

    def only_moves(self, index: int) -> bool:
        return self.to_type in INTEGERS

    def infer(self, inputs: Inputs) -> Facts:
        return Facts(self.to_type, inputs[0].shape)

    def run(self, inputs: Inputs, output: Facts) -> Any:
        return inputs[0].type(self.to_type)


@dataclass(eq=False, repr=False, kw_only=True)
class ElementWise(Layer):
    type = LayerType.ELEMENTWISE

    op: Any

    def infer(self, inputs: Inputs) -> Facts:
        what = f"ElementWiseOperation {self.op.name}"
        dtype = same_type(what, inputs)
        if self.op.name in _LOGIC:
            require(dtype == torch.bool, f"{what} requires boolean inputs.")
        elif self.op.name in _COMPARISONS:
            dtype = torch.bool
        else:
            require(dtype != torch.bool, f"{what} does not allow boolean inputs.")
        return Facts(dtype, broadcast(inputs[0].shape, inputs[1].shape))

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        left, right = inputs
        if self.op.name == "POW" and right.numel() == 1:
            right = right.item()  # torch is many times faster with a plain exponent
        return _function(_BINARY, self.op)(left, right)


@dataclass(eq=False, repr=False, kw_only=True)
class Unary(Layer):
    type = LayerType.UNARY

    op: Any

    def infer(self, inputs: Inputs) -> Facts:
        if self.op.name == "NOT":
            require(inputs[0].dtype == torch.bool, "UnaryOperation NOT requires a boolean input.")
        elif self.op.name not in ("ABS", "NEG"):
            _require_floats("IUnaryLayer", inputs[0])
        return Facts(inputs[0].dtype, inputs[0].shape)

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        return _function(_UNARY, self.op)(inputs[0])


@dataclass(eq=False, repr=False, kw_only=True)
class Activation(Layer):
    type = LayerType.ACTIVATION

    function: Any

    def infer(self, inputs: Inputs) -> Facts:
        _require_floats("IActivationLayer", inputs[0])
        return Facts(inputs[0].dtype, inputs[0].shape)

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        return _function(_ACTIVATIONS, self.function)(inputs[0])


class Select(Layer):
    type = LayerType.SELECT

    def infer(self, inputs: Inputs) -> Facts:
        condition, then, otherwise = inputs
        require(condition.dtype == torch.bool, "ISelectLayer condition must have type Bool.")
        shape = broadcast(broadcast(condition.shape, then.shape), otherwise.shape)
        return Facts(same_type("ISelectLayer", [then, otherwise]), shape)

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        return torch.where(inputs[0], inputs[1], inputs[2])


@dataclass(eq=False, repr=False, kw_only=True)
class Reduce(Layer):
    type = LayerType.REDUCE

    op: Any
    axes: int
    keep_dims: bool

    def infer(self, inputs: Inputs) -> Facts:
        axes = axes_of(self.axes, inputs[0].rank)
        shape = []
        for axis, size in enumerate(inputs[0].shape):
            if axis not in axes:
                shape.append(size)
            elif self.keep_dims:
                shape.append(1)
        return Facts(inputs[0].dtype, tuple(shape))

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        axes = axes_of(self.axes, inputs[0].dim())
        return _function(_REDUCTIONS, self.op)(inputs[0], axes, self.keep_dims).type(output.dtype)
