"""Llama, Qwen2 and Medusa checkpoints. One layout serves every release."""

from typing import Any

from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint, fused
from trtllm_gate.testkit.models.llama import MEDUSA_HEADS, Llama
from trtllm_gate.testkit.models.weights import Weights

# `mlp.fc` is the half that goes through the activation. Swapped, the two load without complaint.
LAYER_NAMES = {
    "input_layernorm": "input_layernorm",
    "post_layernorm": "post_attention_layernorm",
    "attention.dense": "self_attn.o_proj",
    "mlp.fc": "mlp.gate_proj",
    "mlp.gate": "mlp.up_proj",
    "mlp.proj": "mlp.down_proj",
}
SAME_KEYS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "hidden_act",
    "max_position_embeddings",
)
MAX_DRAFT_TOKENS = 63


def llama_checkpoint(model: Llama) -> Checkpoint:
    tensors = {
        "transformer.vocab_embedding.weight": model.weights["model.embed_tokens.weight"],
        "transformer.ln_f.weight": model.weights["model.norm.weight"],
        "lm_head.weight": model.weights["lm_head.weight"],
    }
    for layer in range(model.config["num_hidden_layers"]):
        tensors |= _layer(model.weights, f"model.layers.{layer}", f"transformer.layers.{layer}")
    return Checkpoint(_config(model), tensors | model.medusa_heads)


def _layer(weights: Weights, source: str, target: str) -> Weights:
    tensors = {
        f"{target}.{theirs}.weight": weights[f"{source}.{ours}.weight"]
        for theirs, ours in LAYER_NAMES.items()
    }
    for kind in ("weight", "bias"):
        names = [f"{source}.self_attn.{part}_proj.{kind}" for part in "qkv"]
        if names[0] in weights:
            tensors[f"{target}.attention.qkv.{kind}"] = fused(weights, names)
    return tensors


def _config(model: Llama) -> dict[str, Any]:
    config = {key: model.config[key] for key in SAME_KEYS} | {
        "architecture": model.config["architectures"][0],
        "model_type": "llama",
        "logits_dtype": "float32",
        "norm_epsilon": model.config["rms_norm_eps"],
        "position_embedding_type": "rope_gpt_neox",  # left out, it silently means no RoPE
        "rotary_base": model.config["rope_theta"],
    }
    if scaling := model.config.get("rope_scaling"):
        config["rotary_scaling"] = scaling
    if model.config["model_type"] == "qwen2":
        config |= {"model_type": "qwen2", "qwen_type": "qwen2", "attn_bias": True}
        # Upstream's Medusa converter leaves these out, and its checkpoints then fail to build.
        config |= {"seq_length": config["max_position_embeddings"], "use_logn_attn": False}
    if model.medusa_heads:
        config |= {
            "architecture": "MedusaForCausalLM",
            "num_medusa_heads": MEDUSA_HEADS,
            "num_medusa_layers": 1,
            "max_draft_len": MAX_DRAFT_TOKENS,
        }
    return config
