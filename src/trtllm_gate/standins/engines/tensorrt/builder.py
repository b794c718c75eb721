"""`Builder`, which checks a network against its profiles and serializes it."""

from collections.abc import Sequence
from typing import Any

from trtllm_gate.standins.engines.graph.engine_file import BuiltGraph, Profile, serialize
from trtllm_gate.standins.engines.graph.enums import BuilderFlag, ProfilingVerbosity
from trtllm_gate.standins.engines.graph.evaluation import Graph
from trtllm_gate.standins.engines.graph.facts import DYNAMIC, BrokenRule, Shape, require
from trtllm_gate.standins.engines.graph.layer import Input
from trtllm_gate.standins.engines.tensorrt.logger import log_error
from trtllm_gate.standins.engines.tensorrt.network import INetworkDefinition
from trtllm_gate.standins.engines.tensorrt.values import Dims, IHostMemory
from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.native import Native


class IOptimizationProfile(Native):
    def __init__(self) -> None:
        self.shapes: Profile = {}

    def set_shape(
        self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]
    ) -> None:
        self.shapes[input] = [tuple(Dims(shape)) for shape in (min, opt, max)]


class ITimingCache(Native):
    """Empty, since no kernels are timed."""

    def serialize(self) -> IHostMemory:
        return IHostMemory()


class IBuilderConfig(Native):
    def __init__(self) -> None:
        self.profiling_verbosity = ProfilingVerbosity.LAYER_NAMES_ONLY
        self.profiles: list[Profile] = []
        self._flags: set[Any] = set()

    def set_flag(self, flag: Any) -> None:
        if flag == BuilderFlag.STRIP_PLAN:
            raise NoStandIn("an engine without its weights")
        self._flags.add(flag)

    def get_flag(self, flag: Any) -> bool:
        return flag in self._flags

    @property
    def num_optimization_profiles(self) -> int:
        return len(self.profiles)

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        self.profiles.append(profile.shapes)
        return len(self.profiles) - 1

    def create_timing_cache(self, serialized_timing_cache: bytes) -> ITimingCache:
        return ITimingCache()

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        return True

    def get_timing_cache(self) -> ITimingCache:
        return ITimingCache()


class Builder(Native):
    def __init__(self, logger: object) -> None:
        self.logger = logger

    def create_network(self, flags: int = 0) -> INetworkDefinition:
        return INetworkDefinition(self, flags)

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig()

    def create_optimization_profile(self) -> IOptimizationProfile:
        return IOptimizationProfile()

    def build_serialized_network(
        self, network: INetworkDefinition, config: IBuilderConfig
    ) -> IHostMemory | None:
        try:
            graph = _graph_of(network)
            profiles = [
                _checked(graph, profile, number)
                for number, profile in enumerate(config.profiles or [{}])
            ]
        except BrokenRule as broken:
            log_error("IBuilder::buildSerializedNetwork", 4, broken)
            return None
        streams_weights = config.get_flag(BuilderFlag.WEIGHT_STREAMING)
        return IHostMemory(serialize(BuiltGraph(graph, profiles, streams_weights)))


def _graph_of(network: INetworkDefinition) -> Graph:
    require(network.outputs, "Network must have at least one output")
    names = [tensor.name for tensor in (*network.inputs, *network.outputs)]
    for name in names:
        require(names.count(name) == 1, f"Repeated tensor name: {name}")
    inputs: list[Any] = []
    for tensor in network.inputs:
        tensor.node.name = tensor.name
        inputs.append(tensor.node)
    outputs = {tensor.name: tensor.node for tensor in network.outputs}
    return Graph(inputs, outputs, network.assertions).fold_fixed_sizes()


def _checked(graph: Graph, given: Profile, number: int) -> Profile:
    profile = {name: _range_of(layer, given, number) for name, layer in graph.inputs.items()}
    try:
        graph.plan({name: usual for name, (_, usual, _) in profile.items()})
    except BrokenRule as broken:
        rule = f"kOPT values for profile {number} violate shape constraints"
        raise BrokenRule(f"{rule}: {broken}") from None
    return profile


def _range_of(layer: Input, profile: Profile, number: int) -> list[Shape]:
    where = f"Input tensor {layer.name}, in profile {number}"
    if layer.name not in profile:
        require(DYNAMIC not in layer.shape, f"{where}: dynamic input is missing dimensions.")
        return [layer.shape] * 3
    shapes = profile[layer.name]
    ranks = {len(shape) for shape in shapes}
    require(ranks == {len(layer.shape)}, f"{where}: the number of dimensions differs.")
    for declared, least, usual, most in zip(layer.shape, *shapes, strict=True):
        require(0 <= least <= usual <= most, f"{where}: MIN <= OPT <= MAX is violated: {shapes}.")
        fits = declared == DYNAMIC or least == most == declared
        require(fits, f"{where}: {shapes} do not match the static dimensions {layer.shape}.")
    return shapes
