"""The limits of an engine: what upstream makes of the flags, and what it refuses."""

from typing import Any

from trtllm_gate.standins.errors import check

HEAD_SIZES = (32, 48, 64, 80, 96, 104, 112, 128, 144, 160, 192, 224, 256)


def engine_limits(config: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    limits = dict(flags, max_draft_len=0)
    head_size = config["hidden_size"] // config["num_attention_heads"]
    check(head_size in HEAD_SIZES, f"Head size {head_size} is not supported by MMHA.")
    check(flags["tokens_per_block"].bit_count() == 1, "tokens_per_block must be a power of 2")
    limits["max_seq_len"] = flags["max_seq_len"] or config["max_position_embeddings"]
    limits["max_input_len"] = min(flags["max_input_len"], limits["max_seq_len"])
    capacity = flags["max_batch_size"] * limits["max_seq_len"]
    limits["max_num_tokens"] = min(flags["max_num_tokens"], capacity)
    if flags["speculative_decoding_mode"] == "medusa":
        limits["max_draft_len"] = config["max_draft_len"]
        limits["max_seq_len"] += config["max_draft_len"]
    paged_context = flags["use_paged_context_fmha"] == "enable"
    limits["plugin_config"] = {
        "paged_kv_cache": True,
        "use_paged_context_fmha": paged_context,
        "tokens_per_block": flags["tokens_per_block"],
    }
    return limits
