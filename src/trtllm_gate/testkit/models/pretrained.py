"""Trained models, from a Hugging Face id or folder, or an openai-whisper `.pt` file."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file  # numpy has no bfloat16

from trtllm_gate.testkit.models import sources
from trtllm_gate.testkit.models.hugging_face import DIMS, our_name
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.models.llama_config import is_convertible, plain_config
from trtllm_gate.testkit.models.networks import tensor_shapes
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.trained import load_trained
from trtllm_gate.testkit.models.weights import Weights
from trtllm_gate.testkit.models.whisper import Whisper
from trtllm_gate.util.errors import InputError

Tensors = dict[str, torch.Tensor]


def load(kind: str, source: str) -> Whisper | TextModel:
    try:
        return load_whisper(source) if kind == "whisper" else load_text_model(source)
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


def load_text_model(source: str) -> TextModel:
    """A `Llama` if the suite can convert it for engines. Any other model stays as it is."""
    original = _config(source)
    if not is_convertible(original):
        return load_trained(source, original)
    config, tensors = plain_config(original), _tensors(source)
    # Tied embeddings become two tensors, which every release and backend loads alike.
    if original.get("tie_word_embeddings") and "model.embed_tokens.weight" in tensors:
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"]
    return Llama(source, config, _weights(source, tensors, tensor_shapes(config)))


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


def _config(source: str, supported: tuple[str, ...] | None = None) -> dict[str, Any]:
    folder = sources.folder_of(source, *sources.CONFIG_FILES)
    with sources.refused_as(source):
        config = sources.read_json(folder / "config.json")
        is_quantized = config.get("quantization_config") or sources.quantization_of(folder)
    if supported and config.get("model_type") not in supported:
        raise InputError(
            f"{source} has the architecture {config.get('model_type')!r}; "
            f"this option takes {' or '.join(supported)}"
        )
    if is_quantized:
        raise InputError(
            f"{source} is quantized; give the original, or use --llm-like or --engine-dir"
        )
    return config


def _tensors(source: str) -> Tensors:
    files = sources.weight_files(source, sources.folder_of(source, *sources.WEIGHT_FILES))
    try:
        return {name: value for file in files for name, value in load_file(file).items()}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{source}: cannot read its weights: {error}") from error
