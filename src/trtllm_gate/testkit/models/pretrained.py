"""Trained models, from a Hugging Face id or folder, or an openai-whisper `.pt` file."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file  # numpy has no bfloat16

from trtllm_gate.testkit.models.hugging_face import DIMS, our_name
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.models.llama_config import FAMILIES, llama_shapes, plain_config
from trtllm_gate.testkit.models.weights import Weights
from trtllm_gate.testkit.models.whisper import Whisper
from trtllm_gate.util.errors import InputError

Tensors = dict[str, torch.Tensor]


def load(kind: str, source: str) -> Whisper | Llama:
    try:
        return load_whisper(source) if kind == "whisper" else load_llama(source)
    except KeyError as error:
        raise InputError(f"{source}: its configuration has no {error}") from error


def load_whisper(source: str) -> Whisper:
    if source.endswith(".pt"):
        dims, tensors = _openai_file(source)
    else:
        config = _config(source, supported=("whisper",))
        tensors = {our_name(name): value for name, value in _tensors(source).items()}
        dims = {ours: config[key] for ours, key in DIMS.items()}
    return Whisper(source, dims, _weights(source, tensors, _whisper_shapes(dims)))


def load_llama(source: str) -> Llama:
    """Tied embeddings become two tensors, which every release and backend loads alike."""
    original = _config(source, supported=FAMILIES)
    config, tensors = plain_config(source, original), _tensors(source)
    if original.get("tie_word_embeddings") and "model.embed_tokens.weight" in tensors:
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"]
    return Llama(source, config, _weights(source, tensors, llama_shapes(config)))


def _openai_file(source: str) -> tuple[dict[str, int], Tensors]:
    if not Path(source).is_file():
        raise InputError(f"{source}: no such file")
    try:
        saved = torch.load(source, map_location="cpu", weights_only=True)
        return {name: int(saved["dims"][name]) for name in DIMS}, dict(saved["model_state_dict"])
    except Exception as error:  # unpickling raises many unrelated types
        wanted = "'dims' and 'model_state_dict' as plain data"
        message = f"{source} is not an openai-whisper checkpoint, which holds {wanted}"
        raise InputError(f"{message} ({type(error).__name__})") from error


def _whisper_shapes(dims: dict[str, int]) -> dict[str, tuple[int, ...]]:
    from whisper.model import AudioEncoder, TextDecoder

    audio, text = (
        [dims[f"n_{side}_{size}"] for size in ("ctx", "state", "head", "layer")]
        for side in ("audio", "text")
    )
    with torch.device("meta"):
        encoder, decoder = AudioEncoder(dims["n_mels"], *audio), TextDecoder(dims["n_vocab"], *text)
    network = torch.nn.ModuleDict({"encoder": encoder, "decoder": decoder})
    return {name: tuple(value.shape) for name, value in network.named_parameters()}


def _weights(source: str, tensors: Tensors, shapes: dict[str, tuple[int, ...]]) -> Weights:
    weights = {}
    for name, shape in shapes.items():
        if name not in tensors or tensors[name].shape != shape:
            raise InputError(f"{source} has no tensor {name} of the shape {list(shape)}")
        if not (rounded := tensors[name].detach().half().contiguous()).isfinite().all():
            raise InputError(f"{source}: {name} has values that float16 cannot hold")
        weights[name] = rounded.numpy()
    return weights


def _config(source: str, supported: tuple[str, ...]) -> dict[str, Any]:
    path = _folder(source, "config.json") / "config.json"
    try:
        config: dict[str, Any] = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{source}: cannot read config.json: {error}") from error
    if config.get("model_type") not in supported:
        raise InputError(
            f"{source} has the architecture {config.get('model_type')!r}; "
            f"this option takes {' or '.join(supported)}"
        )
    if config.get("quantization_config"):
        raise InputError(f"{source} is quantized; give the original, or use --engine-dir")
    return config


def _tensors(source: str) -> Tensors:
    patterns = ("model.safetensors", "model-*-of-*.safetensors")
    folder = _folder(source, *patterns)
    files = [file for pattern in patterns for file in sorted(folder.glob(pattern))]
    if not files:
        raise InputError(f"{source} has no model.safetensors")
    try:
        return {name: value for file in files for name, value in load_file(file).items()}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{source}: cannot read its weights: {error}") from error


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
