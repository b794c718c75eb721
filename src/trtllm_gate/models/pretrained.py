"""Trained models, from a Hugging Face id or folder."""

import json
from pathlib import Path
from typing import Any

from trtllm_gate.errors import InputError
from trtllm_gate.models.hugging_face import DIMS, our_name
from trtllm_gate.models.weights import Weights
from trtllm_gate.models.whisper import Whisper

DERIVED_TENSORS = ("proj_out.weight", "encoder.positional_embedding")


def load_whisper(source: str) -> Whisper:
    config = _config(source, supported=("whisper",))
    weights = {our_name(name): value for name, value in _weights(source).items()}
    weights = {name: value for name, value in weights.items() if name not in DERIVED_TENSORS}
    return Whisper(source, {ours: config[key] for ours, key in DIMS.items()}, weights)


def _config(source: str, supported: tuple[str, ...]) -> dict[str, Any]:
    path = _folder(source, "config.json") / "config.json"
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{source}: cannot read config.json: {error}") from error
    if config.get("model_type") not in supported:
        raise InputError(
            f"{source} has the architecture {config.get('model_type')!r}; "
            f"this option takes {' or '.join(supported)}"
        )
    return config


def _weights(source: str) -> Weights:
    from safetensors.torch import load_file  # numpy has no bfloat16

    patterns = ("model.safetensors", "model-*-of-*.safetensors")
    folder = _folder(source, *patterns)
    files = [file for pattern in patterns for file in sorted(folder.glob(pattern))]
    if not files:
        raise InputError(f"{source} has no model.safetensors")
    tensors = (item for file in files for item in load_file(file).items())
    return {name: value.half().numpy() for name, value in tensors}


def _folder(source: str, *patterns: str) -> Path:
    if Path(source).is_dir():
        return Path(source)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(source, allow_patterns=list(patterns)))
    except Exception as error:  # the hub's client raises many unrelated types
        raise InputError(
            f"{source!r} is neither a folder nor a Hugging Face model that can be loaded: {error}"
        ) from error
