"""An engine as bytes: a safetensors file of the weights, which also holds the graph as JSON."""

import enum
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch

from trtllm_gate.standins.engines.graph import enums
from trtllm_gate.standins.engines.graph.evaluation import Graph
from trtllm_gate.standins.engines.graph.facts import BrokenRule, Shape
from trtllm_gate.standins.engines.graph.layer import LAYERS, Layer

_MAGIC = b"trtllm-gate stand-in engine 1\n"

Profile = dict[str, list[Shape]]
"""The least, usual and greatest shape of each input."""


@dataclass
class BuiltGraph:
    graph: Graph
    profiles: list[Profile]
    streams_weights: bool


def serialize(built: BuiltGraph) -> bytes:
    graph = built.graph
    numbers: dict[Layer | None, int] = {layer: at for at, layer in enumerate(graph.layers)}
    tensors: dict[str, torch.Tensor] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            key = str(len(tensors))
            tensors[key] = value.clone(memory_format=torch.contiguous_format)
            return {"$tensor": key}
        if isinstance(value, torch.dtype):
            return {"$dtype": str(value).removeprefix("torch.")}
        if isinstance(value, enum.Enum):
            return {"$enum": [type(value).__name__, value.name]}
        return value.tolist() if isinstance(value, np.generic) else list(value)

    document = {
        "layers": [
            [type(layer).__name__, [numbers.get(each) for each in layer.inputs], layer.settings()]
            for layer in graph.layers
        ],
        "inputs": [numbers[layer] for layer in graph.inputs.values()],
        "outputs": {name: numbers[layer] for name, layer in graph.outputs.items()},
        "assertions": [numbers[layer] for layer in graph.assertions],
        "profiles": built.profiles,
        "streams_weights": built.streams_weights,
    }
    text = json.dumps(document, default=encode).encode()
    tensors["graph"] = torch.frombuffer(bytearray(text), dtype=torch.uint8)
    return _MAGIC + safetensors.torch.save(tensors)


def deserialize(data: bytes) -> BuiltGraph:
    if not data.startswith(_MAGIC):
        raise BrokenRule("Serialization assertion failed. Magic tag does not match")
    try:
        tensors = safetensors.torch.load(data[len(_MAGIC) :])
    except safetensors.SafetensorError as error:
        raise BrokenRule(f"Serialization assertion failed. {error}") from None

    def decode(value: dict[str, Any]) -> Any:
        match value:
            case {"$tensor": key}:
                return tensors[key]
            case {"$dtype": name}:
                return getattr(torch, name)
            case {"$enum": [kind, name]}:
                return getattr(enums, kind)[name]
        return value

    document = json.loads(tensors["graph"].numpy().tobytes(), object_hook=decode)
    layers: list[Any] = []
    for kind, sources, settings in document["layers"]:
        inputs = [None if number is None else layers[number] for number in sources]
        layers.append(LAYERS[kind](inputs=inputs, **settings))
    graph = Graph(
        [layers[number] for number in document["inputs"]],
        {name: layers[number] for name, number in document["outputs"].items()},
        [layers[number] for number in document["assertions"]],
    )
    profiles = [
        {name: [tuple(shape) for shape in shapes] for name, shapes in profile.items()}
        for profile in document["profiles"]
    ]
    return BuiltGraph(graph, profiles, document["streams_weights"])
