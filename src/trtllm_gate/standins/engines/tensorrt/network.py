"""`INetworkDefinition`, which records the layers that a release adds."""

from collections.abc import Sequence
from typing import Any

from trtllm_gate.standins.engines.graph import arithmetic, movement, sums
from trtllm_gate.standins.engines.graph.enums import NetworkDefinitionCreationFlag
from trtllm_gate.standins.engines.graph.facts import torch_type
from trtllm_gate.standins.engines.graph.layer import Assertion, Constant, Input, Layer, ShapeOf
from trtllm_gate.standins.engines.tensorrt.layers import ILayer, ITensor
from trtllm_gate.standins.engines.tensorrt.registry import IPluginV2
from trtllm_gate.standins.engines.tensorrt.values import Dims, Weights
from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.native import Native


class INetworkDefinition(Native):
    def __init__(self, builder: object, flags: int) -> None:
        self.name = "Unnamed Network 0"
        self.builder = builder
        self.inputs: list[ITensor] = []
        self.outputs: list[ITensor] = []
        self.assertions: list[Layer] = []
        self._layers: list[ILayer] = []
        self._flags = flags
        if not self.get_flag(NetworkDefinitionCreationFlag.STRONGLY_TYPED):
            raise NoStandIn("a network that is not strongly typed")

    def get_flag(self, flag: Any) -> bool:
        return bool(self._flags >> int(flag) & 1)

    @property
    def num_inputs(self) -> int:
        return len(self.inputs)

    @property
    def num_outputs(self) -> int:
        return len(self.outputs)

    @property
    def num_layers(self) -> int:
        return len(self._layers)

    def get_input(self, index: int) -> ITensor:
        return self.inputs[index]

    def get_output(self, index: int) -> ITensor:
        return self.outputs[index]

    def get_layer(self, index: int) -> ILayer:
        return self._layers[index]

    def mark_output(self, tensor: ITensor) -> None:
        self.outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        self.outputs.remove(tensor)

    def set_weights_name(self, weights: Weights, name: str) -> bool:
        """Names serve only to refit an engine, for which there is no stand-in."""
        return True

    def mark_weights_refittable(self, name: str) -> bool:
        return True

    def add_input(self, name: str, dtype: Any, shape: Sequence[int]) -> ITensor:
        sizes = tuple(Dims(shape))
        node = Input(name=name, dtype=torch_type(dtype), shape=sizes, axis_names=[""] * len(sizes))
        self.inputs.append(ITensor(node))
        return self.inputs[-1]

    def _add(self, node: Layer, *sources: ITensor | None, **members: Any) -> ILayer:
        node.name = f"(Unnamed Layer* {len(self._layers)}) [{type(node).__name__}]"
        self._layers.append(ILayer(node, list(sources), **members))
        return self._layers[-1]

    def add_constant(self, shape: Sequence[int], weights: Weights) -> ILayer:
        return self._add(Constant(value=weights.view.reshape(tuple(shape))), weights=weights)

    def add_shape(self, input: ITensor) -> ILayer:
        return self._add(ShapeOf(), input)

    def add_assertion(self, condition: ITensor, message: str) -> ILayer:
        self.assertions.append(Assertion(message=message))
        return self._add(self.assertions[-1], condition)

    def add_identity(self, input: ITensor) -> ILayer:
        return self._add(movement.Identity(), input)

    def add_shuffle(self, input: ITensor) -> ILayer:
        return self._add(movement.Shuffle(), input)

    def add_slice(
        self, input: ITensor, start: Sequence[int], shape: Sequence[int], stride: Sequence[int]
    ) -> ILayer:
        node = movement.Slice(start=Dims(start), shape=Dims(shape), stride=Dims(stride))
        return self._add(node, input)

    def add_gather(self, input: ITensor, indices: ITensor, axis: int) -> ILayer:
        return self._add(movement.Gather(axis=axis), input, indices)

    def add_gather_v2(self, input: ITensor, indices: ITensor, mode: Any) -> ILayer:
        return self._add(movement.Gather(mode=mode), input, indices)

    def add_concatenation(self, inputs: Sequence[ITensor]) -> ILayer:
        return self._add(movement.Concatenation(), *inputs)

    def add_cast(self, input: ITensor, to_type: Any) -> ILayer:
        return self._add(arithmetic.Cast(to_type=torch_type(to_type)), input)

    def add_elementwise(self, input1: ITensor, input2: ITensor, op: Any) -> ILayer:
        return self._add(arithmetic.ElementWise(op=op), input1, input2)

    def add_unary(self, input: ITensor, op: Any) -> ILayer:
        return self._add(arithmetic.Unary(op=op), input)

    def add_activation(self, input: ITensor, type: Any) -> ILayer:
        return self._add(arithmetic.Activation(function=type), input)

    def add_select(self, condition: ITensor, then_input: ITensor, else_input: ITensor) -> ILayer:
        return self._add(arithmetic.Select(), condition, then_input, else_input)

    def add_reduce(self, input: ITensor, op: Any, axes: int, keep_dims: bool) -> ILayer:
        return self._add(arithmetic.Reduce(op=op, axes=axes, keep_dims=keep_dims), input)

    def add_softmax(self, input: ITensor) -> ILayer:
        return self._add(sums.SoftMax(), input)

    def add_normalization(self, input: ITensor, scale: ITensor, bias: ITensor, axes: int) -> ILayer:
        return self._add(sums.Normalization(axes=axes), input, scale, bias)

    def add_matrix_multiply(self, input0: ITensor, op0: Any, input1: ITensor, op1: Any) -> ILayer:
        return self._add(sums.MatrixMultiply(op0=op0, op1=op1), input0, input1)

    def add_convolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: Sequence[int],
        kernel: Weights,
        bias: Weights | None = None,
    ) -> ILayer:
        """Empty weights are given later, as inputs 1 and 2."""
        node = sums.Convolution(num_output_maps=num_output_maps, kernel_size_nd=kernel_shape)
        sources: list[ITensor | None] = [input]
        for weights in (kernel, bias):
            if weights and weights.size:
                sources.append(self.add_constant([weights.size], weights).get_output(0))
            else:
                sources.append(None)
        return self._add(node, *sources)

    def add_plugin_v2(self, inputs: Sequence[ITensor], plugin: IPluginV2) -> ILayer:
        node = plugin.kind(fields=plugin.fields)
        layer = self._add(node, *inputs, plugin=plugin)
        for index in node.updated_inputs(len(inputs)):
            layer.outputs.append(ILayer(movement.Identity(), [inputs[index]]).get_output(0))
        plugin.num_outputs = layer.num_outputs
        return layer
