"""Dialects: the names and defaults of one era of TensorRT-LLM, as far as the suite needs them."""

from dataclasses import dataclass, field, replace
from inspect import Parameter
from typing import Any

from trtllm_gate.standins.bindings.enums import CapacitySchedulerPolicy

REQUIRED = Parameter.empty
Keywords = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Dialect:
    version: str
    bindings: dict[str, list[str]]  # by compiled class: those of its fields that are simulated
    keywords: Keywords  # by class of upstream's Python: what it takes, with the defaults
    flags: dict[str, Any]  # of trtllm-build, likewise
    stock: tuple[str, ...]  # the faults that the real release is known to have
    engines: bool = True
    pytorch_backend: bool = True
    old_whisper_names: bool = False
    reuses_by_default: bool = True
    events_timeout_in_ms: bool = True
    # Since 1.3, a temperature alone means sampling, `ignore_eos` also drops the stop words, and
    # `logprobs=k` means the drawn token and the best k, so that 0 no longer means "off".
    new_sampling_params: bool = False
    min_p_alone_samples: bool = False
    refuses_long_prompts_at_once: bool = False  # or else the request's result is the refusal
    # Options of the LLM that are no fields any more, with the values that it still lets pass.
    retired: dict[str, tuple[str, ...]] = field(default_factory=dict)


def _none(names: str) -> dict[str, None]:
    return dict.fromkeys(names.split())


def _with(keywords: Keywords, **changes: dict[str, Any]) -> Keywords:
    return keywords | {name: keywords.get(name, {}) | new for name, new in changes.items()}


def _adding(bindings: dict[str, list[str]], **names: str) -> dict[str, list[str]]:
    return bindings | {cls: [*bindings.get(cls, []), *new.split()] for cls, new in names.items()}


_PENALTIES = "min_tokens repetition_penalty presence_penalty frequency_penalty no_repeat_ngram_size"
# The first field of each may be given by position.
_BINDINGS = _adding(
    {},
    Request="""input_token_ids max_tokens streaming sampling_config output_config end_id pad_id
        stop_words bad_words embedding_bias prompt_tuning_config encoder_input_features
        encoder_output_length logits_post_processor_name""",
    SamplingConfig=f"beam_width top_k top_p temperature seed num_return_sequences {_PENALTIES}",
    OutputConfig="return_log_probs exclude_input_from_output return_generation_logits",
    PromptTuningConfig="embedding_table input_token_extra_ids",
    DecodingConfig="decoding_mode medusa_choices",
    KvCacheConfig="""enable_block_reuse event_buffer_max_size max_tokens free_gpu_memory_fraction
        host_cache_size cross_kv_cache_fraction""",
    SchedulerConfig="capacity_scheduler_policy",
    ExecutorConfig="""max_beam_width enable_chunked_context normalize_log_probs gpu_weights_percent
        scheduler_config kv_cache_config decoding_config max_batch_size max_num_tokens
        logits_post_processor_config""",
    LogitsPostProcessorConfig="processor_map",
)
# The fields that the simulator fills in, in every dialect.
REPORTED = _adding(
    {},
    Result="""output_token_ids finish_reasons sequence_index is_sequence_final is_final
        decoding_iter log_probs cum_log_probs generation_logits""",
    IterationStats="""num_queued_requests kv_cache_stats cross_kv_cache_stats
        inflight_batching_stats""",
    InflightBatchingStats="""num_scheduled_requests num_context_requests num_gen_requests
        num_paused_requests num_ctx_tokens""",
    KvCacheStats="""max_num_blocks free_num_blocks used_num_blocks tokens_per_block
        alloc_total_blocks reused_blocks""",
)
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
    bindings=_BINDINGS,
    keywords={
        "SamplingParams": {
            "max_tokens": 32,
            "n": 1,
            "use_beam_search": False,
            "ignore_eos": False,
            "include_stop_str_in_output": False,
            "return_log_probs": False,
            "return_generation_logits": False,
            **_none("end_id best_of top_k top_p temperature seed stop stop_token_ids"),
            **_none(f"bad bad_token_ids embedding_bias {_PENALTIES}"),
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
    reuses_by_default=False,
    events_timeout_in_ms=False,
)

_LLM_CACHE = {
    "event_buffer_max_size": 0,
    **_none("max_tokens free_gpu_memory_fraction host_cache_size cross_kv_cache_fraction"),
    **dict.fromkeys(("enable_block_reuse", "enable_partial_reuse", "copy_on_partial_reuse"), True),
}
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
    LlmKvCacheConfig=_LLM_CACHE,
    SamplingParams=_none("logprobs logits_processor min_p"),
    TrtLlmArgs={"gather_generation_logits": False, "backend": None},
    TorchLlmArgs=_TORCH_LLM,
    NGramDecodingConfig={"max_draft_len": None, "max_matching_ngram_size": 0},
    LlmSchedulerConfig={"capacity_scheduler_policy": CapacitySchedulerPolicy.GUARANTEED_NO_EVICT},
)
del _KEYWORDS_1["SamplingParams"]["return_log_probs"]
_FLAGS_1 = {"tokens_per_block": 32, "use_paged_context_fmha": "enable", "gemm_plugin": None}

V1_0 = Dialect(
    version="1.0.0",
    bindings=_adding(
        _BINDINGS,
        SamplingConfig="min_p",
        KvCacheConfig="enable_partial_reuse copy_on_partial_reuse",
        ExecutorConfig="gather_generation_logits",
    ),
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
    bindings=_adding(V1_0.bindings, SamplingConfig="prompt_ignore_length"),
    keywords=_with(
        _KEYWORDS_1,
        SamplingParams=_none("prompt_ignore_length"),
        LlmKvCacheConfig={"free_gpu_memory_fraction": 0.9, "use_kv_cache_manager_v2": False},
        TorchLlmArgs={"max_num_tokens": 8192, "sampler_type": "auto"},
    ),
    stock=(*_STOCK_1, "score-of-the-best-token", "kv-silent-descendants"),
    new_sampling_params=True,
    refuses_long_prompts_at_once=True,
)

# No whole tree of this era could be read. docs/verification.md says what it rests on.
_KEYWORDS_1_4 = _with(
    V1_3.keywords,
    LlmKvCacheConfig={"use_kv_cache_manager_v2": True},
    LlmSchedulerConfig={"use_python_scheduler": False},
    TorchLlmArgs={"attn_backend": "TRTLLM", "max_input_len": 1024},
)
del _KEYWORDS_1_4["TorchLlmArgs"]["sampler_type"]

V1_4 = replace(
    V1_3,
    version="1.4.0rc1",
    keywords=_KEYWORDS_1_4,
    stock=(),
    engines=False,
    min_p_alone_samples=True,
    retired={"sampler_type": ("auto", "TorchSampler")},
)

DIALECTS = {"0.16": V0_16, "1.0": V1_0, "1.3rc3": V1_3, "1.4": V1_4}
DEFAULT_DIALECT = "1.3rc3"
