"""A finished graph: checks it for the shapes of a step, and evaluates it."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch

from trtllm_gate.standins.engines.graph.facts import DYNAMIC, Facts, Shape, same_size
from trtllm_gate.standins.engines.graph.layer import Constant, Input, Layer
from trtllm_gate.standins.errors import NoStandIn


def in_order(outputs: Iterable[Layer], without: Iterable[Layer] = ()) -> list[Layer]:
    """What `outputs` are made from, each after its inputs. The search stops at `without`."""
    ordered, seen = [], set(without)
    waiting = [(layer, False) for layer in reversed(list(outputs))]
    while waiting:
        layer, inputs_are_placed = waiting.pop()
        if inputs_are_placed:
            ordered.append(layer)
        elif layer not in seen:
            seen.add(layer)
            waiting.append((layer, True))
            waiting.extend((source, False) for source in reversed(layer.inputs) if source)
    return ordered


@dataclass
class Plan:
    """What follows from one set of input shapes."""

    facts: dict[Layer, Facts]
    steps: list[Layer]
    last_reader: dict[Layer | None, Layer]


class Graph:
    def __init__(
        self, inputs: Sequence[Input], outputs: Mapping[str, Layer], assertions: Sequence[Layer]
    ) -> None:
        self.inputs = {layer.name: layer for layer in inputs}
        self.outputs = dict(outputs)
        self.assertions = list(assertions)
        self.layers = in_order([*inputs, *assertions, *outputs.values()])
        self.declared = self._deduce({layer: layer.infer([]) for layer in inputs})
        self._fixed = self._layers_that_never_change()
        self._fixed_values: dict[tuple[Layer, bool], torch.Tensor] = {}
        self._plans = functools.lru_cache(maxsize=16)(self._make_plan)

    def plan(self, shapes: Mapping[str, Shape]) -> Plan:
        """Raises `BrokenRule` for shapes that the graph cannot take."""
        return self._plans(tuple(shapes[name] for name in self.inputs))

    def run(self, plan: Plan, inputs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        live: dict[Layer, torch.Tensor] = {self.inputs[name]: inputs[name] for name in self.inputs}
        kept = set(self.outputs.values())
        for layer in plan.steps:
            live[layer] = self._run_layer(layer, plan, live)
            for source in layer.inputs:
                if source and plan.last_reader[source] is layer and source not in kept:
                    live.pop(source, None)
        return {name: self._value(layer, plan, live) for name, layer in self.outputs.items()}

    def _deduce(self, facts: dict[Layer, Facts]) -> dict[Layer, Facts]:
        for layer in self.layers:
            if layer not in facts:
                facts[layer] = layer.deduce([source and facts[source] for source in layer.inputs])
        return facts

    def _layers_that_never_change(self) -> set[Layer]:
        """Weights, and what is computed from them and from sizes that are fixed."""
        fixed: set[Layer] = set()
        for layer in self.layers:
            from_fixed = all(source in fixed for source in layer.inputs if source)
            if self.declared[layer].is_known or (from_fixed and not isinstance(layer, Input)):
                fixed.add(layer)
        return fixed

    def _make_plan(self, shapes: Sequence[Shape]) -> Plan:
        given = dict(zip(self.inputs.values(), shapes, strict=True))
        _check_named_axes(given)
        facts = {layer: self.declared[layer] for layer in self._fixed}
        facts |= {layer: Facts(layer.dtype, shape) for layer, shape in given.items()}
        self._deduce(facts)
        for layer in self.layers:
            if DYNAMIC in facts[layer].shape:
                raise NoStandIn(f"a shape that depends on data, in {layer.name}")
        known = [layer for layer in self.layers if facts[layer].is_known]
        steps = in_order(self.outputs.values(), without=[*given, *self._fixed, *known])
        return Plan(facts, steps, {source: layer for layer in steps for source in layer.inputs})

    def _run_layer(self, layer: Layer, plan: Plan, live: dict[Layer, torch.Tensor]) -> torch.Tensor:
        wide = layer.in_float32
        inputs = [source and self._value(source, plan, live, wide) for source in layer.inputs]
        output = layer.run(inputs, plan.facts[layer])
        return output.type(plan.facts[layer].dtype) if wide else output

    def _value(
        self, layer: Layer, plan: Plan, live: dict[Layer, torch.Tensor], wide: bool = False
    ) -> torch.Tensor:
        value = live.get(layer)
        if value is None and plan.facts[layer].is_known:
            value = plan.facts[layer].values
        if value is not None:
            return value.float() if wide else value
        if (layer, wide) not in self._fixed_values:
            value = self._run_layer(layer, plan, live)
            self._fixed_values[layer, wide] = value.float() if wide else value
        return self._fixed_values[layer, wide]

    def fold_fixed_sizes(self) -> "Graph":
        """Most of a network computes sizes that turn out to be fixed. Those become constants."""
        constants: dict[Layer | None, Layer] = {}
        for layer, facts in self.declared.items():
            if facts.is_known and facts.values is not None:
                constants[layer] = Constant(name=layer.name, value=facts.values)
        for layer in self.layers:
            layer.inputs = [constants.get(source, source) for source in layer.inputs]
        return Graph(list(self.inputs.values()), self.outputs, self.assertions)


def _check_named_axes(shapes: Mapping[Input, Shape]) -> None:
    sizes: dict[str, int] = {}
    for layer, shape in shapes.items():
        for name, size in zip(layer.axis_names, shape, strict=True):
            if name:
                rule = f"Dimensions with name {name} must be equal."
                same_size(sizes.setdefault(name, size), size, rule)
