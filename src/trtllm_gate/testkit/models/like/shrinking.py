"""Shrinks a published `config.json`, and keeps what selects a release's code and kernels.

Kept: the architecture, head size, heads per KV head, MLA's ranks, each kind of layer, rope, routing
and type. Shrunk: depth, width, the number of experts, and windows. Every other key stays as it is.
"""

import copy
from typing import Any

from trtllm_gate.testkit.models.networks import Config, settings_of
from trtllm_gate.util.errors import InputError

WIDTH, MLP_WIDTH, EXPERT_WIDTH = 256, 512, 128
WINDOW = 64  # two blocks of the KV cache
MOST_LAYERS = 8
MLA_HEADS = 16  # what each of 8 GPUs has of DeepSeek's 128
SMALL_VOCABULARY = 1 << 14

EXPERTS = ("num_local_experts", "num_experts", "n_routed_experts")
CHOSEN_EXPERTS = ("num_experts_per_tok", "moe_topk")
WINDOWS = ("sliding_window", "attention_chunk_size")
# A release divides these families' width by their heads, whatever `head_dim` says.
_HEAD_DIM_IS_IGNORED = ("hunyuan_v1_moe", "phi3")
_AT_MOST = {
    **dict.fromkeys(("intermediate_size", "intermediate_size_mlp"), MLP_WIDTH),
    "moe_intermediate_size": EXPERT_WIDTH,
    "shared_expert_intermediate_size": 2 * EXPERT_WIDTH,
    "first_k_dense_replace": 1,
    **dict.fromkeys(WINDOWS, WINDOW),
}


def shrunk(original: Config) -> Config:
    config, settings = copy.deepcopy(original), settings_of(original)

    def value(key: str) -> Any:
        return original.get(key, getattr(settings, key, None))

    for key, most in _AT_MOST.items():
        if (size := value(key)) and not _is_an_unused_window(key, size, settings):
            config[key] = _at_most(size, most)
    config |= _heads_and_width(original, settings) | _experts(original, settings)
    if (rope := rope_of(config)).get("rope_type") == "llama3":
        # It changes only waves about as long as this, which no test's prompt would tell apart.
        rope["original_max_position_embeddings"] = 4 * WINDOW
    return _with_few_layers(config, settings.num_hidden_layers)


def rope_of(config: Config) -> Config:
    """How rope is scaled. transformers 5 writes `rope_parameters`, and 4 `rope_scaling`."""
    return config.get("rope_parameters") or config.get("rope_scaling") or {}


def first_of(settings: Any, keys: tuple[str, ...]) -> int:
    """The number that a family has under one of these names, or 0. Some have one for each layer."""
    found = next(filter(None, (getattr(settings, key, None) for key in keys)), 0)
    return int(max(found) if isinstance(found, list) else found)


def _at_most(size: int | list[int], most: int) -> int | list[int]:
    return [min(each, most) for each in size] if isinstance(size, list) else min(size, most)


def _is_an_unused_window(key: str, size: int, settings: Any) -> bool:
    """Qwen's is switched off, and Phi's is longer than any sequence."""
    if key not in WINDOWS:
        return False
    switched_on = getattr(settings, "use_sliding_window", True)
    return not switched_on or size >= settings.max_position_embeddings


def _heads_and_width(original: Config, settings: Any) -> Config:
    heads = settings.num_attention_heads
    if getattr(settings, "kv_lora_rank", None):
        few = min(heads, MLA_HEADS)
        return {"num_attention_heads": few, "num_key_value_heads": few, "hidden_size": WIDTH}
    kv_heads = getattr(settings, "num_key_value_heads", None) or heads
    if heads % kv_heads:
        raise InputError(f"its {heads} heads cannot share {kv_heads} KV heads evenly")
    group, kv_heads = heads // kv_heads, min(kv_heads, 2)
    head_size = getattr(settings, "head_dim", None) or settings.hidden_size // heads
    names_it = original.get("head_dim") and settings.model_type not in _HEAD_DIM_IS_IGNORED
    if names_it or head_size * heads != settings.hidden_size:
        sizes = {"head_dim": head_size, "hidden_size": WIDTH}
    else:  # the head size follows from the width, and a wide model with many tokens is not tiny
        widest = 1024 if settings.vocab_size <= SMALL_VOCABULARY else 512
        kv_heads = kv_heads if kv_heads * group * head_size <= widest else 1
        while kv_heads * group * head_size % 128 and kv_heads * group < heads:
            kv_heads += 1  # kernels read a row in whole vectors
        sizes = {"hidden_size": kv_heads * group * head_size}
    return sizes | {"num_attention_heads": kv_heads * group, "num_key_value_heads": kv_heads}


def _experts(original: Config, settings: Any) -> Config:
    """Enough that most are not chosen, and that there is a choice within each group."""
    if not (experts := first_of(settings, EXPERTS)):
        return {}
    groups = getattr(settings, "n_group", None) or 1
    enough = max(8, 2 * first_of(settings, CHOSEN_EXPERTS), 4 * groups)
    few = min(experts, enough + -enough % groups)
    keys = [key for key in EXPERTS if key in original]
    if not keys:
        raise InputError(f"its config.json has none of {', '.join(EXPERTS)}")
    # In some families the experts have the width of a dense layer.
    return {key: _at_most(original[key], few) for key in keys} | {"intermediate_size": EXPERT_WIDTH}


def _with_few_layers(config: Config, layers: int) -> Config:
    """The first layers, up to where each kind has come. Patterns thus stay as they are."""
    if config.get("use_sliding_window") and config.get("max_window_layers", layers) < layers:
        config["max_window_layers"] = 1
        config.pop("layer_types", None)
    kinds = layer_kinds(config)
    depth = min(layers, max(2, 1 + max(map(kinds.index, kinds))))
    if depth > MOST_LAYERS:
        raise InputError(f"a new kind of layer comes as late as layer {depth}")
    for key, value in config.items():
        if isinstance(value, list) and len(value) == layers and _is_by_layer(key):
            config[key] = value[:depth]
    return config | {"num_hidden_layers": depth}


def _is_by_layer(key: str) -> bool:
    return key not in ("architectures", "eos_token_id", "mlp_only_layers")


def layer_kinds(config: Config) -> list[tuple[object, ...]]:
    """For each layer, what sets it apart from others: its attention, and whether it has experts."""
    settings = settings_of(config)
    layers = range(settings.num_hidden_layers)
    attention = getattr(settings, "layer_types", None) or [None for _ in layers]
    return [
        (
            attention[layer],
            layer < (getattr(settings, "first_k_dense_replace", None) or 0),
            layer in (getattr(settings, "mlp_only_layers", None) or ()),
            (layer + 1) % (getattr(settings, "decoder_sparse_step", None) or 1) == 0,
        )
        for layer in layers
    ]
