"""Loads an engine and runs it on the memory at the addresses that a release binds."""

from collections.abc import Sequence
from typing import Any

import torch

from trtllm_gate.standins.cuda.memory import tensor_at
from trtllm_gate.standins.engines.graph.engine_file import BuiltGraph, deserialize, serialize
from trtllm_gate.standins.engines.graph.enums import ProfilingVerbosity, TensorIOMode
from trtllm_gate.standins.engines.graph.facts import (
    DYNAMIC,
    TENSORRT_TYPES,
    BrokenRule,
    Facts,
    Shape,
    require,
)
from trtllm_gate.standins.engines.graph.layer import Constant
from trtllm_gate.standins.engines.tensorrt.logger import log_error
from trtllm_gate.standins.engines.tensorrt.values import Dims, IHostMemory, InvalidDims
from trtllm_gate.standins.errors import refusal
from trtllm_gate.standins.native import Native


class Runtime(Native):
    def __init__(self, logger: object) -> None:
        self.logger = logger

    def deserialize_cuda_engine(self, serialized_engine: bytes) -> "ICudaEngine | None":
        try:
            return ICudaEngine(deserialize(bytes(serialized_engine)))
        except BrokenRule as broken:
            log_error("IRuntime::deserializeCudaEngine", 1, broken)
            return None


class EngineInspector(Native):
    """Every `GenerationSession` makes one, and few use it."""


class ICudaEngine(Native):
    name = "Unnamed Network 0"
    refittable = False
    device_memory_size_v2 = 256  # a context needs none, but a release allocates this much for it

    def __init__(self, built: BuiltGraph) -> None:
        self.built = built
        graph = built.graph
        self.tensors = {
            name: graph.declared[layer] for name, layer in (graph.inputs | graph.outputs).items()
        }
        self.num_io_tensors = len(self.tensors)
        self.num_layers = len(graph.layers)
        self.num_optimization_profiles = len(built.profiles)
        self.streamable_weights_size = 0
        if built.streams_weights:
            weights = (layer.value for layer in graph.layers if isinstance(layer, Constant))
            self.streamable_weights_size = sum(each.nbytes for each in weights)
        self.weight_streaming_budget_v2 = self.streamable_weights_size

    def serialize(self) -> IHostMemory:
        return IHostMemory(serialize(self.built))

    def get_tensor_name(self, index: int) -> str:
        return list(self.tensors)[index]

    def get_tensor_mode(self, name: str) -> Any:
        if name in self.built.graph.inputs:
            return TensorIOMode.INPUT
        return TensorIOMode.OUTPUT if name in self.tensors else TensorIOMode.NONE

    def get_tensor_dtype(self, name: str) -> Any:
        return TENSORRT_TYPES[self._declared(name).dtype]

    def get_tensor_shape(self, name: str) -> Dims:
        return Dims(self._declared(name).shape)

    def get_tensor_profile_shape(self, name: str, profile_index: int) -> list[Dims]:
        return [Dims(shape) for shape in self.built.profiles[profile_index][name]]

    def create_execution_context(self, strategy: object = None) -> "IExecutionContext":
        return IExecutionContext(self)

    create_execution_context_without_device_memory = create_execution_context

    def create_engine_inspector(self) -> EngineInspector:
        return EngineInspector()

    def _declared(self, name: str) -> Facts:
        if name not in self.tensors:
            raise refusal(KeyError(f"Given invalid tensor name: {name}"))
        return self.tensors[name]


class IExecutionContext(Native):
    def __init__(self, engine: ICudaEngine) -> None:
        self.engine = engine
        self.active_optimization_profile = 0
        self.nvtx_verbosity = ProfilingVerbosity.LAYER_NAMES_ONLY
        self._graph = engine.built.graph
        self._addresses: dict[str, int] = {}
        self._shapes: dict[str, Shape] = {
            name: engine.tensors[name].shape for name in self._graph.inputs
        }

    def set_device_memory(self, memory: int, size: int) -> None:
        """Torch allocates what a step needs."""

    def set_optimization_profile_async(self, profile_index: int, stream_handle: int) -> bool:
        self.active_optimization_profile = profile_index
        return True

    def set_input_shape(self, name: str, shape: Sequence[int]) -> bool:
        sizes = tuple(Dims(shape))
        try:
            self._check_shape(name, sizes)
        except BrokenRule as broken:
            log_error("IExecutionContext::setInputShape", 3, broken)
            return False
        self._shapes[name] = sizes
        return True

    def _check_shape(self, name: str, shape: Shape) -> None:
        require(name in self._shapes, f"Given invalid tensor name: {name}")
        failed = "Parameter check failed, condition:"
        declared = self.engine.tensors[name].shape
        require(len(shape) == len(declared), f"{failed} engineDims.nbDims == dims.nbDims.")
        require(
            all(fixed in (DYNAMIC, size) for fixed, size in zip(declared, shape, strict=True)),
            f"{failed} engineDims.d[i] == dims.d[i]. Static dimension mismatch while setting input "
            f"shape for {name}. Set dimensions are {list(shape)}. Expected {list(declared)}.",
        )
        number = self.active_optimization_profile
        least, _, most = self.engine.built.profiles[number][name]
        require(
            all(low <= size <= high for low, size, high in zip(least, shape, most, strict=True)),
            f"{failed} satisfyProfile. Set dimension {list(shape)} for tensor {name} does not "
            f"satisfy any optimization profiles. Valid range for profile {number}: "
            f"{list(least)}..{list(most)}.",
        )

    @property
    def all_binding_shapes_specified(self) -> bool:
        return not any(DYNAMIC in shape for shape in self._shapes.values())

    def get_tensor_shape(self, name: str) -> Dims | InvalidDims:
        if name in self._shapes:
            return Dims(self._shapes[name])
        if name not in self._graph.outputs or not self.all_binding_shapes_specified:
            return self.engine.get_tensor_shape(name)
        try:
            return Dims(self._graph.plan(self._shapes).facts[self._graph.outputs[name]].shape)
        except BrokenRule as broken:
            log_error("IExecutionContext::getTensorShape", 7, broken)
            return InvalidDims()

    def set_tensor_address(self, name: str, memory: int) -> bool:
        if name not in self.engine.tensors:
            log_error("IExecutionContext::setTensorAddress", 3, f"Invalid tensor name: {name}")
            return False
        self._addresses[name] = memory
        return True

    def get_tensor_address(self, name: str) -> int:
        return self._addresses.get(name, 0)

    def execute_async_v3(self, stream_handle: int) -> bool:
        unset = [name for name in self.engine.tensors if name not in self._addresses]
        unsized = [name for name, shape in self._shapes.items() if DYNAMIC in shape]
        if unset or unsized:
            lack = "Address is not set for" if unset else "Not all shapes are specified:"
            log_error("IExecutionContext::enqueueV3", 3, f"{lack} {', '.join(unset or unsized)}")
            return False
        try:
            plan = self._graph.plan(self._shapes)
        except BrokenRule as broken:
            log_error("IExecutionContext::enqueueV3", 7, broken)
            return False
        bound = {}
        for name, layer in (self._graph.inputs | self._graph.outputs).items():
            facts = plan.facts[layer]
            bound[name] = tensor_at(self._addresses[name], facts.dtype, facts.shape)
        with torch.no_grad():
            for name, value in self._graph.run(plan, bound).items():
                bound[name].copy_(value)
        return True
