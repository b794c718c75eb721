"""`ITensor` and `ILayer`: the handles through which a release edits the layers of a graph."""

from typing import Any

from trtllm_gate.standins.engines.graph.enums import TensorLocation
from trtllm_gate.standins.engines.graph.facts import TENSORRT_TYPES, BrokenRule, Facts, torch_type
from trtllm_gate.standins.engines.graph.layer import Input, Layer
from trtllm_gate.standins.engines.tensorrt.logger import log_error
from trtllm_gate.standins.engines.tensorrt.values import Dims, InvalidDims
from trtllm_gate.standins.errors import NoStandIn, entry_point
from trtllm_gate.standins.native import Native


class ITensor(Native):
    def __init__(self, node: Layer, producer: "ILayer | None" = None) -> None:
        self.name = node.name
        self.location = TensorLocation.DEVICE
        self.node = node
        self._sources = producer.sources if producer else []
        self._facts: Facts | None = None

    def forget(self) -> None:
        """The layer that makes this tensor has been changed."""
        self._facts = None

    def _deduce(self) -> Facts:
        if self._facts is None:
            self._facts = self.node.deduce([each and each._deduce() for each in self._sources])
        return self._facts

    @entry_point
    def _facts_or_log(self) -> Facts | None:
        try:
            return self._deduce()
        except BrokenRule as broken:
            log_error("ITensor::getDimensions", 4, broken)
            return None

    @property
    def shape(self) -> Dims | InvalidDims:
        facts = self._facts_or_log()
        return Dims(facts.shape) if facts else InvalidDims()

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._input("shape").shape = tuple(Dims(shape))
        self.forget()

    @property
    def dtype(self) -> Any:
        facts = self._facts_or_log()
        return TENSORRT_TYPES[facts.dtype] if facts else None

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        if dtype != self.dtype:
            self._input("dtype").dtype = torch_type(dtype)
            self.forget()

    def set_dimension_name(self, index: int, name: str) -> None:
        self._input("set_dimension_name").axis_names[index] = name

    def _input(self, member: str) -> Input:
        if not isinstance(self.node, Input):
            raise NoStandIn(f"tensorrt.ITensor.{member} on a tensor that is not an input")
        return self.node


class ILayer(Native):
    """Reads and writes the settings of `node`, and refuses one that `node` does not have."""

    node: Layer
    sources: list[ITensor | None]
    outputs: list[ITensor]

    def __init__(self, node: Layer, sources: list[ITensor | None], **members: Any) -> None:
        node.inputs = [source.node if source else None for source in sources]
        vars(self).update(node=node, sources=sources, metadata="", **members)
        vars(self).update(outputs=[ITensor(node, self)])

    def __getattr__(self, name: str) -> Any:
        if name == "type" or name in vars(self.node):
            return getattr(self.node, name)
        if name.startswith("_"):
            raise AttributeError(name)
        raise NoStandIn(f"tensorrt.ILayer.{name} on a layer of {self.node.type}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("__class__", "metadata"):
            object.__setattr__(self, name, value)
        elif name in vars(self.node):
            setattr(self.node, name, value)
            self.outputs[0].forget()
        else:
            raise NoStandIn(f"tensorrt.ILayer.{name} on a layer of {self.node.type}")

    @property
    def num_inputs(self) -> int:
        return len(self.sources)

    @property
    def num_outputs(self) -> int:
        return len(self.outputs)

    def get_input(self, index: int) -> ITensor | None:
        return self.sources[index]

    def get_output(self, index: int) -> ITensor:
        return self.outputs[index]

    def set_input(self, index: int, tensor: ITensor) -> None:
        while len(self.sources) <= index:
            self.sources.append(None)
        self.sources[index] = tensor
        self.node.inputs = [source.node if source else None for source in self.sources]
        self.outputs[0].forget()
