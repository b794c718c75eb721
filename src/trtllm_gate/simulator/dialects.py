"""Dialects: the names and defaults of one era of TensorRT-LLM, as far as the suite needs them."""

from dataclasses import dataclass, replace
from enum import Enum
from inspect import Parameter
from typing import Any

REQUIRED = Parameter.empty
Keywords = dict[str, dict[str, Any]]
CapacitySchedulerPolicy = Enum("CapacitySchedulerPolicy", "MAX_UTILIZATION GUARANTEED_NO_EVICT")


@dataclass(frozen=True)
class Dialect:
    version: str
    keywords: Keywords  # by class: what it takes, with the defaults
    flags: dict[str, Any]  # of trtllm-build, likewise
    stock: tuple[str, ...]  # the faults that the real release is known to have
    engines: bool = True
    pytorch_backend: bool = True
    old_whisper_names: bool = False
    events_timeout_in_ms: bool = True
    # Since 1.3, a temperature alone means sampling, `ignore_eos` also drops the stop words, and
    # `logprobs=k` means the drawn token and the best k, so that 0 no longer means "off".
    new_sampling_params: bool = False


def _none(names: str) -> dict[str, None]:
    return dict.fromkeys(names.split())


def _with(keywords: Keywords, **changes: dict[str, Any]) -> Keywords:
    return keywords | {name: keywords.get(name, {}) | new for name, new in changes.items()}


_KV_CACHE = {
    "enable_block_reuse": False,
    "event_buffer_max_size": 0,
    **_none("max_tokens free_gpu_memory_fraction host_cache_size cross_kv_cache_fraction"),
}
_LLM = {"model": REQUIRED, "skip_tokenizer_init": False, "kv_cache_config": None}
_STOCK = (
    "whisper-position-broadcast",
    "whisper-unchecked-features",
    "whisper-beam-illegal-access",
    "beam-logits-stay-in-place",
)
_STOCK_1 = (
    *_STOCK,
    "whisper-reuse-ignores-audio",
    "medusa-task-slice",
    "table-needs-extra-ids",
    "kv-stores-unread-chunks",
    "n-blocks-the-queue",
)

V0_16 = Dialect(
    version="0.16.0.dev2024121000",
    keywords={
        "Request": {
            "input_token_ids": REQUIRED,
            "max_tokens": None,
            "streaming": False,
            **_none("sampling_config output_config end_id pad_id stop_words prompt_tuning_config"),
            **_none("encoder_input_features encoder_output_length logits_post_processor_name"),
        },
        "SamplingConfig": {
            "beam_width": 1,
            **_none("top_k top_p temperature seed num_return_sequences"),
        },
        "OutputConfig": {
            "exclude_input_from_output": False,
            "return_log_probs": False,
            "return_generation_logits": False,
        },
        "PromptTuningConfig": {"embedding_table": REQUIRED, "input_token_extra_ids": None},
        "DecodingConfig": {"medusa_choices": None},
        "KvCacheConfig": _KV_CACHE,
        "ExecutorConfig": {
            "max_beam_width": 1,
            "enable_chunked_context": False,
            "normalize_log_probs": True,
            "gpu_weights_percent": 1.0,
            **_none("scheduler_config kv_cache_config decoding_config"),
            **_none("max_batch_size max_num_tokens logits_post_processor_config"),
        },
        "LogitsPostProcessorConfig": {"processor_map": None},
        "SamplingParams": {
            "max_tokens": 32,
            "n": 1,
            "use_beam_search": False,
            "ignore_eos": False,
            "include_stop_str_in_output": False,
            "return_log_probs": False,
            "return_generation_logits": False,
            **_none("end_id best_of top_k top_p temperature seed stop stop_token_ids"),
        },
        "TrtLlmArgs": _LLM,
    },
    flags={
        "max_batch_size": 2048,
        "max_input_len": 1024,
        "max_seq_len": None,
        "max_beam_width": 1,
        "max_num_tokens": 8192,
        "max_encoder_input_len": 1024,
        "max_prompt_embedding_table_size": 0,
        "tokens_per_block": 64,
        "use_paged_context_fmha": "disable",
        "weight_streaming": False,
        "gather_generation_logits": False,
        "gemm_plugin": "disable",
        **_none("speculative_decoding_mode kv_cache_type"),
        **dict.fromkeys(("bert_attention_plugin", "gpt_attention_plugin", "moe_plugin"), "auto"),
    },
    stock=(*_STOCK, "medusa-task-broadcast", "finish-reason-last-only"),
    pytorch_backend=False,
    old_whisper_names=True,
    events_timeout_in_ms=False,
)

_KV_CACHE_1 = _KV_CACHE | dict.fromkeys(
    ("enable_block_reuse", "enable_partial_reuse", "copy_on_partial_reuse"), True
)
_TORCH_LLM = {
    **_LLM,
    "enable_autotuner": True,
    "enable_iter_perf_stats": False,
    "enable_chunked_prefill": False,
    "disable_overlap_scheduler": False,
    "gather_generation_logits": False,
    **_none("scheduler_config cuda_graph_config speculative_config"),
    **_none("max_batch_size max_num_tokens max_seq_len max_beam_width"),
}
_KEYWORDS_1 = _with(
    V0_16.keywords,
    Request={"max_tokens": REQUIRED},
    KvCacheConfig=_KV_CACHE_1,
    LlmKvCacheConfig=_KV_CACHE_1,
    ExecutorConfig={"gather_generation_logits": False},
    SamplingParams=_none("logprobs logits_processor"),
    TrtLlmArgs={"gather_generation_logits": False, "backend": None},
    TorchLlmArgs=_TORCH_LLM,
    NGramDecodingConfig={"max_draft_len": None, "max_matching_ngram_size": 0},
    LlmSchedulerConfig={"capacity_scheduler_policy": CapacitySchedulerPolicy.GUARANTEED_NO_EVICT},
)
del _KEYWORDS_1["SamplingParams"]["return_log_probs"]
_FLAGS_1 = {"tokens_per_block": 32, "use_paged_context_fmha": "enable", "gemm_plugin": None}

V1_0 = Dialect(
    version="1.0.0",
    keywords=_with(_KEYWORDS_1, TorchLlmArgs={"enable_trtllm_sampler": False}),
    flags=V0_16.flags | _FLAGS_1,
    stock=(
        *_STOCK_1,
        *("finish-reason-last-only", "sampler-ignores-settings"),
        *("kv-pause-cut", "kv-onboard-race", "kv-partial-reuse-stays-on"),
    ),
)

V1_3 = replace(
    V1_0,
    version="1.3.0rc3",
    keywords=_with(
        _KEYWORDS_1,
        OutputConfig=dict.fromkeys(V0_16.keywords["OutputConfig"]),
        LlmKvCacheConfig={"free_gpu_memory_fraction": 0.9, "use_kv_cache_manager_v2": False},
        TorchLlmArgs={"max_num_tokens": 8192, "sampler_type": "auto"},
    ),
    stock=(*_STOCK_1, "score-of-the-best-token", "kv-silent-descendants"),
    new_sampling_params=True,
)

# No whole tree of this era could be read. docs/verification.md says what it rests on.
_KEYWORDS_1_4 = _with(
    V1_3.keywords,
    LlmKvCacheConfig={"use_kv_cache_manager_v2": "auto"},
    LlmSchedulerConfig={"use_python_scheduler": False},
    TorchLlmArgs={"attn_backend": "TRTLLM", "max_input_len": 1024},
)
del _KEYWORDS_1_4["TorchLlmArgs"]["sampler_type"]

V1_4 = replace(V1_3, version="1.4.0rc1", keywords=_KEYWORDS_1_4, stock=(), engines=False)

DIALECTS = {"0.16": V0_16, "1.0": V1_0, "1.3rc3": V1_3, "1.4": V1_4}
DEFAULT_DIALECT = "1.3rc3"
