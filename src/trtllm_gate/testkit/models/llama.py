"""Llama-like models, with Hugging Face's names for the configuration and tensors."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch

from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.weights import Array, Draw, Weights, as_float16, digest_of

# Head size 128 has a Medusa (XQA) kernel in every release; int8 needs multiples of 64.
WIDTH, HEADS, LAYERS, MLP_WIDTH, VOCABULARY = 256, 2, 2, 512, 512
# The heads share one KV head. Without grouped heads, a release never takes its usual kernel, XQA.
KV_HEADS = 1
MEDUSA_HEADS = 4
END_ID = 0  # its logit is always 0, far below the best, so greedy decoding never ends by itself

Family = Literal["llama", "qwen2"]


@dataclass(frozen=True, eq=False)
class Llama(TextModel):
    """A model that the suite can also convert to an engine's checkpoint."""

    medusa_heads: Weights = field(default_factory=dict)  # with TensorRT-LLM's names

    @cached_property
    def digest(self) -> str:
        return digest_of(self.config, self.weights | self.medusa_heads)


def tiny_llama(
    family: Family = "llama",
    *,
    medusa: bool = False,
    layers: int = LAYERS,
    kv_heads: int = KV_HEADS,
    bfloat16: bool = False,
) -> Llama:
    """A random model whose next token is partly predictable, as in real text.

    Each token has two favoured successors. The context decides between them, and often overrules
    both. The Medusa heads are built from the same successors, with nothing fitted: their drafts
    are accepted along many branches of the tree, and often rejected.
    """
    draw = Draw(2)
    embedding = draw.normalish(VOCABULARY, WIDTH)
    order = draw.state.permutation(VOCABULARY)
    favoured = 0.06 * _of_predecessors(embedding, order)
    lm_head = favoured + draw.normalish(VOCABULARY, WIDTH, std=0.125)
    lm_head[END_ID] = 0
    weights = {
        "model.embed_tokens.weight": embedding,
        "model.norm.weight": draw.scale(WIDTH),
        "lm_head.weight": lm_head,
    }
    for layer in range(layers):
        # Further layers say little, or they would drown the favoured successors.
        loudness = 1.0 if layer < LAYERS else 0.2
        weights |= _layer(draw, f"model.layers.{layer}", kv_heads, family == "qwen2", loudness)
    heads = _medusa_heads(draw, lm_head, order) if medusa else {}
    name = f"tiny-{family}-medusa" if medusa else f"tiny-{family}"
    config = _config(family, layers, kv_heads, "bfloat16" if bfloat16 else "float16")
    if bfloat16:  # float16 holds these values exactly, and numpy has no bfloat16
        weights = {k: torch.tensor(v).bfloat16().float().numpy() for k, v in weights.items()}
    return Llama(name, config, as_float16(weights), medusa_heads=as_float16(heads))


def _of_predecessors(rows: Array, order: np.ndarray[Any, Any]) -> Array:
    """Row v of the result mixes the rows of the two tokens that favour v."""
    mixed = np.empty_like(rows)
    mixed[order] = rows[np.roll(order, 1)] + 0.8 * rows[np.roll(order, 38)]
    return mixed


def _layer(draw: Draw, name: str, kv_heads: int, qkv_bias: bool, loudness: float) -> Weights:
    weights = {
        f"{name}.input_layernorm.weight": draw.scale(WIDTH),
        f"{name}.post_attention_layernorm.weight": draw.scale(WIDTH),
        f"{name}.self_attn.o_proj.weight": draw.matrix(WIDTH, WIDTH, gain=2.0 * loudness),
        f"{name}.mlp.gate_proj.weight": draw.matrix(MLP_WIDTH, WIDTH),
        f"{name}.mlp.up_proj.weight": draw.matrix(MLP_WIDTH, WIDTH),
        f"{name}.mlp.down_proj.weight": draw.matrix(WIDTH, MLP_WIDTH, gain=0.7 * loudness),
    }
    # Queries and keys are large, so that attention is sharp and one cached block can matter.
    for part, heads, gain in (("q", HEADS, 1.6), ("k", kv_heads, 1.6), ("v", kv_heads, 1.0)):
        rows = heads * WIDTH // HEADS
        weights[f"{name}.self_attn.{part}_proj.weight"] = draw.matrix(rows, WIDTH, gain=gain)
        if qkv_bias:
            weights[f"{name}.self_attn.{part}_proj.bias"] = draw.normalish(rows, std=0.2 * gain)
    return weights


def _medusa_heads(draw: Draw, lm_head: Array, order: np.ndarray[Any, Any]) -> Weights:
    """Each head scores the successors of what the head before it scores."""
    weights = {}
    for head in range(MEDUSA_HEADS):
        lm_head = _of_predecessors(lm_head, order) / 1.8
        linear = f"medusa_heads.{head}.medusa_layers.0.linear"
        weights[f"{linear}.weight"] = draw.matrix(WIDTH, WIDTH, gain=0.2)
        weights[f"{linear}.bias"] = draw.normalish(WIDTH, std=0.05)
        weights[f"medusa_heads.{head}.lm_head.weight"] = lm_head
    return weights


def _config(family: Family, layers: int, kv_heads: int, dtype: str) -> dict[str, Any]:
    return {
        "architectures": [f"{family.capitalize()}ForCausalLM"],
        "model_type": family,
        "torch_dtype": dtype,  # transformers 4
        "dtype": dtype,  # transformers 5
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": MLP_WIDTH,
        "num_hidden_layers": layers,
        "num_attention_heads": HEADS,
        "num_key_value_heads": kv_heads,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "max_position_embeddings": 4096,
        "tie_word_embeddings": False,
        "bos_token_id": 1,
        "eos_token_id": END_ID,
    }
