"""What all layers have in common, and the four that need no tensor's contents."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch

from trtllm_gate.standins.engines.graph.enums import LayerType
from trtllm_gate.standins.engines.graph.facts import (
    DYNAMIC,
    UNKNOWN,
    BrokenRule,
    Facts,
    Shape,
    require,
)

# A layer can be given its fourth input and not its third, so these lists can have gaps of None.
Inputs = Sequence[Any]

LAYERS: dict[str, type["Layer"]] = {}


@dataclass(eq=False, repr=False, kw_only=True)
class Layer:
    """A node with one output. Its other fields are its settings, under TensorRT's names."""

    type: ClassVar[Any] = None
    in_float32: ClassVar[bool] = False  # a CPU is slow in float16, and a GPU sums in float32 too

    name: str = ""
    inputs: list["Layer | None"] = field(default_factory=list)

    def __init_subclass__(cls) -> None:
        LAYERS[cls.__name__] = cls

    def infer(self, inputs: Inputs) -> Facts:
        """The output's type and shape, from the `Facts` of the inputs. Raises `BrokenRule`."""
        raise NotImplementedError

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        """The output, from the input tensors. `output` is what `infer` gave for their shapes."""
        raise NotImplementedError

    def only_moves(self, index: int) -> bool:
        """Whether that input's values are passed on unread, so that some may be unknown."""
        return False

    def deduce(self, inputs: Inputs) -> Facts:
        """`infer`, and also the values of an output that may serve as a shape."""
        try:
            output = self.infer(inputs)
        except BrokenRule as broken:
            raise BrokenRule(f"{self.name}: {broken}") from None
        if output.values is not None or not output.can_hold_sizes:
            return output
        values = []
        for index, facts in enumerate(inputs):
            if facts is None or facts.is_known:
                values.append(facts and facts.values)
            elif self.only_moves(index) and facts.can_hold_sizes and output.dtype != torch.bool:
                values.append(_partly_known(facts))
            else:
                return output
        return Facts(output.dtype, output.shape, self.run(values, output))

    def settings(self) -> dict[str, Any]:
        names = (each.name for each in dataclasses.fields(self) if each.name != "inputs")
        return {name: getattr(self, name) for name in names}


def _partly_known(facts: Facts) -> torch.Tensor:
    if facts.values is not None:
        return facts.values
    return torch.full(facts.shape, UNKNOWN, dtype=facts.dtype)


def optional(inputs: Inputs, index: int) -> Any:
    return inputs[index] if index < len(inputs) else None


@dataclass(eq=False, repr=False, kw_only=True)
class Input(Layer):
    """Axes that share a name, in this input or in others, must have one size."""

    dtype: torch.dtype
    shape: Shape
    axis_names: list[str]

    def infer(self, inputs: Inputs) -> Facts:
        return Facts(self.dtype, tuple(self.shape))

    def deduce(self, inputs: Inputs) -> Facts:
        return self.infer(inputs)


@dataclass(eq=False, repr=False, kw_only=True)
class Constant(Layer):
    type = LayerType.CONSTANT

    value: torch.Tensor

    def infer(self, inputs: Inputs) -> Facts:
        return Facts(self.value.dtype, tuple(self.value.shape))

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        return self.value


class ShapeOf(Layer):
    type = LayerType.SHAPE

    def infer(self, inputs: Inputs) -> Facts:
        sizes = [UNKNOWN if size == DYNAMIC else size for size in inputs[0].shape]
        return Facts(torch.int64, (len(sizes),), torch.tensor(sizes, dtype=torch.int64))


@dataclass(eq=False, repr=False, kw_only=True)
class Assertion(Layer):
    """A condition on sizes. It holds or fails before a step, and so has nothing to run."""

    type = LayerType.ASSERTION

    message: str

    def infer(self, inputs: Inputs) -> Facts:
        require(inputs[0].dtype == torch.bool, "IAssertionLayer condition must have type Bool.")
        if inputs[0].is_known:
            require(inputs[0].values.all(), f"condition[0] is false. {self.message}")
        return Facts(torch.float32, (0,))
