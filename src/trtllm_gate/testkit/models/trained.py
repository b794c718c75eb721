"""A trained text model of any architecture, which a runtime loads from the user's own files."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file

from trtllm_gate.testkit.models import sources
from trtllm_gate.testkit.models.networks import (
    Config,
    float32_network,
    tensor_shapes,
    without_remote_code,
)
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.util.errors import InputError

INDEX = "model.safetensors.index.json"


@dataclass(frozen=True, eq=False)
class TrainedModel(TextModel):
    """Its weights stay in their `files`, in their own type."""

    files: tuple[Path, ...] = ()

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.config, sort_keys=True).encode())
        for file in self.files:
            with file.open("rb") as stream:
                while block := stream.read(1 << 24):
                    digest.update(block)
        return digest.hexdigest()[:16]

    def network(self) -> Any:
        tensors = {name: value for file in self.files for name, value in load_file(file).items()}
        return float32_network(self.config, tensors)

    def _save_weights(self, folder: Path) -> None:
        for file in filter(Path.exists, (*self.files, self.files[0].parent / INDEX)):
            (folder / file.name).symlink_to(file.resolve())


def load_trained(source: str, original: Config) -> TrainedModel:
    with sources.refused_as(source):
        if {"text_config", "vision_config"} & original.keys():
            raise InputError("it is more than a language model; use --llm-like")
        config = without_remote_code(original)
        if not sources.end_ids(config):
            raise InputError("it has no eos_token_id")
        expected = tensor_shapes(config)
    folder = sources.folder_of(source, INDEX, *sources.WEIGHT_FILES, *sources.TOKENIZER_FILES)
    files = sources.weight_files(source, folder)
    with sources.refused_as(source):
        found = {name: shape for file in files for name, shape in _shapes_in(file).items()}
        for name, shape in expected.items():
            if found.get(name) != shape:
                raise InputError(f"it has no tensor {name} of the shape {list(shape)}")
    tokens = folder if sources.has_tokenizer(folder) else None
    return TrainedModel(source, config, {}, tokens, files=tuple(files))


def _shapes_in(file: Path) -> dict[str, tuple[int, ...]]:
    with safe_open(file, "pt") as tensors:
        return {name: tuple(tensors.get_slice(name).get_shape()) for name in tensors.keys()}  # noqa: SIM118
