"""Whisper as a Hugging Face folder, which is what the PyTorch backend loads."""

import json
from pathlib import Path
from typing import Any

from safetensors.numpy import save_file

from trtllm_gate.testkit.models.weights import Weights, as_float16
from trtllm_gate.testkit.models.whisper import Whisper, sinusoids

# Parts of tensor names: openai-whisper's, and Hugging Face's.
NAMES = (
    (".blocks.", ".layers."),
    (".attn_ln.", ".self_attn_layer_norm."),
    (".cross_attn_ln.", ".encoder_attn_layer_norm."),
    (".mlp_ln.", ".final_layer_norm."),
    (".attn.", ".self_attn."),
    (".cross_attn.", ".encoder_attn."),
    (".query.", ".q_proj."),
    (".key.", ".k_proj."),
    (".value.", ".v_proj."),
    (".out.", ".out_proj."),
    (".mlp.0.", ".fc1."),
    (".mlp.2.", ".fc2."),
    ("encoder.ln_post.", "encoder.layer_norm."),
    ("decoder.ln.", "decoder.layer_norm."),
    (".token_embedding.", ".embed_tokens."),
    (".positional_embedding", ".embed_positions.weight"),
)
DIMS = {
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
END = "<|endoftext|>"


def our_name(name: str) -> str:
    for ours, theirs in NAMES:
        name = name.replace(theirs, ours)
    return name.removeprefix("model.")


def their_name(name: str) -> str:
    for ours, theirs in NAMES:
        name = name.replace(ours, theirs)
    return f"model.{name}"


def save_whisper(model: Whisper, folder: Path) -> None:
    """With a tokenizer and a feature extractor, which the backend always loads."""
    special = _special_tokens(model)
    files = _tokenizer_files(special) | {
        "config.json": _config(model, special),
        "preprocessor_config.json": {
            "feature_extractor_type": "WhisperFeatureExtractor",
            "processor_class": "WhisperProcessor",
            "feature_size": model.n_mels,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    save_file(_tensors(model), folder / "model.safetensors", metadata={"format": "pt"})


def _tensors(model: Whisper) -> Weights:
    positions = sinusoids(model.dims["n_audio_ctx"], model.dims["n_audio_state"])
    weights = model.weights | {"encoder.positional_embedding": positions}
    return as_float16({their_name(name): value for name, value in weights.items()})


def _special_tokens(model: Whisper) -> dict[str, int]:
    from whisper.tokenizer import get_tokenizer

    special = get_tokenizer(model.multilingual, num_languages=model.num_languages).special_tokens
    return dict(sorted(special.items(), key=lambda item: item[1]))


def _config(model: Whisper, special: dict[str, int]) -> dict[str, Any]:
    return {
        **{theirs: model.dims[ours] for ours, theirs in DIMS.items()},
        **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 4 * model.dims["n_text_state"]),
        **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), special[END]),
        **dict.fromkeys(("torch_dtype", "dtype"), "float16"),
        "architectures": ["WhisperForConditionalGeneration"],
        "model_type": "whisper",
        "is_encoder_decoder": True,
        "decoder_start_token_id": special["<|startoftranscript|>"],
    }


def _tokenizer_files(special: dict[str, int]) -> dict[str, Any]:
    """The special tokens are the real ones. Tests read ids, so any other is spelt by its number."""
    vocabulary = {f"t{number}": number for number in range(special[END])} | {END: special[END]}
    added = {str(number): {"content": name, "special": True} for name, number in special.items()}
    return {
        "vocab.json": vocabulary,
        "tokenizer_config.json": {
            **dict.fromkeys(("bos_token", "eos_token", "unk_token", "pad_token"), END),
            "tokenizer_class": "WhisperTokenizer",
            "added_tokens_decoder": added,
        },
    }
