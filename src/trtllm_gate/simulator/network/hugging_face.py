"""Engines straight from a Hugging Face folder, as the `LLM` class makes them."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.build.limits import engine_limits
from trtllm_gate.simulator.network.engine import Engine

Tensors = dict[str, torch.Tensor]

LLAMA_NAMES = {
    "model.embed_tokens": "transformer.vocab_embedding",
    "model.norm": "transformer.ln_f",
    "model.layers": "transformer.layers",
    "post_attention_layernorm": "post_layernorm",
    "self_attn.o_proj": "attention.dense",
    "self_attn.q_proj": "attention.qkv",
    "gate_proj": "fc",
    "up_proj": "gate",
    "down_proj": "proj",
}
WHISPER_NAMES = {
    "embed_tokens": "vocab_embedding",
    "embed_positions": "position_embedding",
    "transformer.layer_norm": "transformer.ln_f",
    "final_layer_norm": "mlp_layernorm",
    "_layer_norm": "_layernorm",
    "encoder_attn": "cross_attention",
    "q_proj": "qkv",
    "out_proj": "dense",
    "fc1": "mlp.fc",
    "fc2": "mlp.proj",
}
WHISPER_LIMITS = {"max_input_len": 3000, "max_seq_len": 3000, "max_encoder_input_len": 3000}


def engines_from_hugging_face(folder: Path, flags: dict[str, Any]) -> tuple[Engine, Engine | None]:
    """The decoder, and the encoder if there is one."""
    config = json.loads((folder / "config.json").read_text())
    weights, flags = _fused(load_file(folder / "model.safetensors")), DIALECT.flags | flags
    if config["model_type"] == "whisper":
        decoder, encoder = (_whisper(config, weights, flags, s) for s in ("decoder", "encoder"))
        decoder.weights["lm_head.weight"] = decoder.weights["transformer.vocab_embedding.weight"]
        return decoder, encoder
    config |= {
        "norm_epsilon": config["rms_norm_eps"],
        "rotary_base": config["rope_theta"],
        "rotary_scaling": config.get("rope_scaling"),
        "position_embedding_type": "rope_gpt_neox",
    }
    return Engine(config, engine_limits(config, flags), _renamed(weights, LLAMA_NAMES)), None


def _whisper(config: dict[str, Any], weights: Tensors, flags: dict[str, Any], side: str) -> Engine:
    config = config | {
        "hidden_size": config["d_model"],
        "num_hidden_layers": config[f"{side}_layers"],
        "num_attention_heads": config[f"{side}_attention_heads"],
        "n_mels": config["num_mel_bins"],
    }
    own = {name: w[..., None] if w.dim() == 3 else w for name, w in weights.items()}
    own = {name: value for name, value in own.items() if name.startswith(f"model.{side}.")}
    attention = {"self_attn": "attention" if side == "encoder" else "self_attention"}
    names = {f"model.{side}.": "transformer.", **WHISPER_NAMES, **attention}
    return Engine(config, engine_limits(config, flags | WHISPER_LIMITS), _renamed(own, names))


def _fused(weights: Tensors) -> Tensors:
    """Keys and values join the queries' tensor. Whisper's keys have no bias."""
    for query in [name for name in weights if ".q_proj." in name]:
        absent = torch.zeros_like(weights[query])
        parts = [weights.pop(query.replace("q_proj", f"{part}_proj"), absent) for part in "qkv"]
        weights[query] = torch.cat(parts)
    return weights


def _renamed(weights: Tensors, names: dict[str, str]) -> Tensors:
    for old, new in names.items():
        weights = {name.replace(old, new): value for name, value in weights.items()}
    return weights
