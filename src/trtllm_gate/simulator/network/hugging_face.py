"""An engine straight from a Hugging Face folder, as the `LLM` class makes one."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.build.limits import engine_limits
from trtllm_gate.simulator.network.engine import Engine

RENAMES = {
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


def engine_from_hugging_face(folder: Path, flags: dict[str, Any]) -> Engine:
    config = json.loads((folder / "config.json").read_text())
    config |= {
        "norm_epsilon": config["rms_norm_eps"],
        "rotary_base": config["rope_theta"],
        "position_embedding_type": "rope_gpt_neox",
    }
    weights = load_file(folder / "model.safetensors")
    for query in [name for name in weights if ".q_proj." in name]:
        parts = [weights.pop(query.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        weights[query] = torch.cat(parts)
    renamed = {_renamed(name): value for name, value in weights.items()}
    return Engine(config, engine_limits(config, DIALECT.flags | flags), renamed)


def _renamed(name: str) -> str:
    for old, new in RENAMES.items():
        name = name.replace(old, new)
    return name
