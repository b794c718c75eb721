"""Whisper's two checkpoints.

Upstream renamed their tensors somewhere between 0.17 and 1.0, and neither era loads the other's
names. Every release ignores spare tensors, so a checkpoint holds both sets.
"""

from typing import Any

from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint, fused
from trtllm_gate.testkit.models.weights import Weights
from trtllm_gate.testkit.models.whisper import Whisper, sinusoids

# What `transformer.<name>` was called in 0.x, where that was not just `<name>`.
OLD_ENCODER_NAMES = {"layers": "encoder_layers", "ln_f": "ln_post"}
OLD_DECODER_NAMES = {
    "layers": "decoder_layers",
    "ln_f": "final_layernorm",
    "vocab_embedding": "embedding.vocab_embedding",
    "position_embedding": "embedding.position_embedding",
}


def encoder_checkpoint(model: Whisper) -> Checkpoint:
    weights, dims = model.weights, model.dims
    tensors = _renamed(weights, "encoder.ln_post", "ln_f")
    tensors["position_embedding.weight"] = sinusoids(dims["n_audio_ctx"], dims["n_audio_state"])
    for conv in ("conv1", "conv2"):
        tensors[f"{conv}.weight"] = weights[f"encoder.{conv}.weight"][..., None]
        tensors[f"{conv}.bias"] = weights[f"encoder.{conv}.bias"]
    for layer in range(dims["n_audio_layer"]):
        tensors |= _layer(weights, f"encoder.blocks.{layer}", layer, {"attn": "attention"})
    config = _shared_config(dims, "audio") | {
        "architecture": "WhisperEncoder",
        "n_mels": model.n_mels,
        "num_languages": model.num_languages,
    }
    return Checkpoint(config, _in_both_eras(tensors, OLD_ENCODER_NAMES))


def decoder_checkpoint(model: Whisper) -> Checkpoint:
    weights = model.weights
    tensors = _renamed(weights, "decoder.ln", "ln_f")
    tensors["vocab_embedding.weight"] = weights["decoder.token_embedding.weight"]
    tensors["position_embedding.weight"] = weights["decoder.positional_embedding"]
    attentions = {"attn": "self_attention", "cross_attn": "cross_attention"}
    for layer in range(model.dims["n_text_layer"]):
        tensors |= _layer(weights, f"decoder.blocks.{layer}", layer, attentions)
    lm_head = {"lm_head.weight": tensors["vocab_embedding.weight"]}
    tensors = _in_both_eras(tensors, OLD_DECODER_NAMES) | lm_head
    return Checkpoint(_decoder_config(model.dims), tensors)


def _layer(weights: Weights, source: str, layer: int, attentions: dict[str, str]) -> Weights:
    names = {"mlp.0": "mlp.fc", "mlp.2": "mlp.proj", "mlp_ln": "mlp_layernorm"}
    tensors: Weights = {}
    for ours, theirs in attentions.items():
        names |= {f"{ours}.out": f"{theirs}.dense", f"{ours}_ln": f"{theirs}_layernorm"}
        for kind in ("weight", "bias"):
            parts = [f"{source}.{ours}.{part}.{kind}" for part in ("query", "key", "value")]
            tensors[f"layers.{layer}.{theirs}.qkv.{kind}"] = fused(weights, parts)
    for ours, theirs in names.items():
        tensors |= _renamed(weights, f"{source}.{ours}", f"layers.{layer}.{theirs}")
    return tensors


def _renamed(weights: Weights, source: str, target: str) -> Weights:
    return {f"{target}.{kind}": weights[f"{source}.{kind}"] for kind in ("weight", "bias")}


def _in_both_eras(tensors: Weights, old_names: dict[str, str]) -> Weights:
    both = {}
    for name, value in tensors.items():
        head, dot, rest = name.partition(".")
        both[old_names.get(head, head) + dot + rest] = value
        both[f"transformer.{name}"] = value
    return both


def _shared_config(dims: dict[str, int], side: str) -> dict[str, Any]:
    return {
        "num_hidden_layers": dims[f"n_{side}_layer"],
        "num_attention_heads": dims[f"n_{side}_head"],
        "hidden_size": dims[f"n_{side}_state"],
        "max_position_embeddings": dims[f"n_{side}_ctx"],
        "vocab_size": dims["n_vocab"],
        "hidden_act": "gelu",
        "has_position_embedding": True,
    }


def _decoder_config(dims: dict[str, int]) -> dict[str, Any]:
    on = "has_attention_qkvo_bias has_mlp_bias has_model_final_layernorm"
    off = (
        "has_embedding_layernorm has_embedding_scale relative_attention rescale_before_lm_head "
        "skip_cross_kv use_prompt_tuning use_parallel_embedding"
    )
    zero = "layernorm_type layernorm_position max_distance num_buckets embedding_sharding_dim"
    return {
        **_shared_config(dims, "text"),
        "architecture": "DecoderModel",
        "model_type": "whisper",
        "logits_dtype": "float16",
        "head_size": dims["n_text_state"] // dims["n_text_head"],
        "ffn_hidden_size": 4 * dims["n_text_state"],
        "norm_epsilon": 1e-5,
        "q_scaling": 1.0,
        "encoder_hidden_size": dims["n_audio_state"],
        "encoder_num_heads": dims["n_audio_head"],
        "encoder_head_size": None,
        **dict.fromkeys(on.split(), True),
        **dict.fromkeys(off.split(), False),
        **dict.fromkeys(zero.split(), 0),
    }
