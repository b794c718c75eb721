"""Builds and runs small networks through the stand-in `tensorrt`, as a release does."""

import numpy as np
import torch

from trtllm_gate.standins.cuda.memory import address_of
from trtllm_gate.standins.engines import tensorrt as trt
from trtllm_gate.standins.engines.graph.facts import TENSORRT_TYPES, TORCH_TYPES


class Network:
    """`layers` is the `INetworkDefinition`. The methods save the calls that every test makes."""

    def __init__(self):
        self.builder = trt.Builder(trt.Logger())
        strongly_typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        self.layers = self.builder.create_network(strongly_typed)
        self.profile = self.builder.create_optimization_profile()
        self._weights = []

    def input(self, name, *sizes, dtype=torch.float32):
        """A size is a number, or the least, usual and greatest of a dynamic one."""
        shape = [size if isinstance(size, int) else -1 for size in sizes]
        ranges = [(size,) * 3 if isinstance(size, int) else size for size in sizes]
        self.profile.set_shape(name, *([each[at] for each in ranges] for at in range(3)))
        return self.layers.add_input(name, TENSORRT_TYPES[dtype], shape)

    def weights(self, values):
        self._weights.append(values.contiguous())
        address = self._weights[-1].data_ptr()
        return trt.Weights(TENSORRT_TYPES[values.dtype], address, values.numel())

    def constant(self, values):
        values = torch.as_tensor(values)
        return self.layers.add_constant(values.shape, self.weights(values)).get_output(0)

    def plugin(self, kind, inputs, **fields):
        creator = trt.get_plugin_registry().get_plugin_creator(kind, "1", "tensorrt_llm")
        fields = {"type_id": int(trt.float16), **fields}
        collection = [trt.PluginField(name, np.array(each), None) for name, each in fields.items()]
        return self.layers.add_plugin_v2(inputs, creator.create_plugin(kind, collection))

    def serialized(self, layer):
        layer.get_output(0).name = "output"
        self.layers.mark_output(layer.get_output(0))
        config = self.builder.create_builder_config()
        config.add_optimization_profile(self.profile)
        return self.builder.build_serialized_network(self.layers, config)

    def context(self, layer):
        """Of an engine whose output is that layer's."""
        engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(self.serialized(layer))
        return engine.create_execution_context()


def bind(context, **inputs):
    for name, tensor in inputs.items():
        assert context.set_input_shape(name, tensor.shape)
        assert context.set_tensor_address(name, address_of(tensor))


def run(context, **inputs):
    inputs = {name: tensor.contiguous() for name, tensor in inputs.items()}
    bind(context, **inputs)
    dtype = TORCH_TYPES[context.engine.get_tensor_dtype("output")]
    output = torch.empty(tuple(context.get_tensor_shape("output")), dtype=dtype)
    context.set_tensor_address("output", address_of(output))
    assert context.execute_async_v3(0)
    return output


def random(*shape, seed=0, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def ints(values):
    return torch.tensor(values, dtype=torch.int32)
