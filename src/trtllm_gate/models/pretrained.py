"""Trained models, from a Hugging Face id or folder."""

import json
import re
from pathlib import Path
from typing import Any

from trtllm_gate.errors import InputError
from trtllm_gate.models.weights import Weights
from trtllm_gate.models.whisper import Whisper

# From Hugging Face's tensor names to openai-whisper's, applied in order.
WHISPER_NAMES = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"\.self_attn": ".attn",
    r"\.encoder_attn": ".cross_attn",
    r"\.final_layer_norm": ".mlp_ln",
    r"attn_layer_norm": "attn_ln",
    r"\.q_proj": ".query",
    r"\.k_proj": ".key",
    r"\.v_proj": ".value",
    r"\.out_proj": ".out",
    r"\.fc1": ".mlp.0",
    r"\.fc2": ".mlp.2",
    r"^encoder\.layer_norm": "encoder.ln_post",
    r"^decoder\.layer_norm": "decoder.ln",
    r"embed_tokens": "token_embedding",
    r"embed_positions\.weight": "positional_embedding",
}
WHISPER_DIMS = {
    "n_mels": "num_mel_bins",
    "n_vocab": "vocab_size",
    "n_audio_ctx": "max_source_positions",
    "n_audio_state": "d_model",
    "n_audio_head": "encoder_attention_heads",
    "n_audio_layer": "encoder_layers",
    "n_text_ctx": "max_target_positions",
    "n_text_state": "d_model",
    "n_text_head": "decoder_attention_heads",
    "n_text_layer": "decoder_layers",
}
DERIVED_TENSORS = ("proj_out.weight", "encoder.positional_embedding")


def load_whisper(source: str) -> Whisper:
    config = _config(source, supported=("whisper",))
    weights = {_whisper_name(name): value for name, value in _weights(source).items()}
    weights = {name: value for name, value in weights.items() if name not in DERIVED_TENSORS}
    return Whisper(source, {ours: config[key] for ours, key in WHISPER_DIMS.items()}, weights)


def _whisper_name(name: str) -> str:
    for pattern, replacement in WHISPER_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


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
