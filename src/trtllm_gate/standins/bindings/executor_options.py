"""The options of a whole runtime, as `bindings.executor` has them."""

from typing import Any

from trtllm_gate.standins.bindings.conversion import Unsigned64
from trtllm_gate.standins.bindings.enums import (
    BatchingType,
    CapacitySchedulerPolicy,
    ContextChunkingPolicy,
    NativeEnum,
)
from trtllm_gate.standins.bindings.runtime_options import PeftCacheManagerConfig
from trtllm_gate.standins.bindings.struct import REQUIRED, Struct, field, not_negative, positive
from trtllm_gate.standins.errors import check


def _fraction(cpp_name: str) -> Any:
    return field(None, lambda value: 0 < value < 1, f"{cpp_name} > 0.F && {cpp_name} < 1.F")


class RuntimeDefaults(Struct):
    max_attention_window: list[int] | None = None
    sink_token_length: int | None = None


class KvCacheConfig(Struct, positional=10):
    enable_block_reuse: bool = True
    max_tokens: int | None = field(None, positive, "maxTokens > 0")
    max_attention_window: list[int] | None = field(None, lambda sizes: all(map(positive, sizes)))
    sink_token_length: int | None = field(None, positive)
    free_gpu_memory_fraction: float | None = _fraction("freeGpuMemoryFraction")
    host_cache_size: Unsigned64 | None = None
    onboard_blocks: bool = True
    cross_kv_cache_fraction: float | None = _fraction("crossKvCacheFraction")
    secondary_offload_min_priority: int | None = None
    event_buffer_max_size: Unsigned64 = 0
    enable_partial_reuse: bool = True
    copy_on_partial_reuse: bool = True
    use_uvm: bool = False
    attention_dp_events_gather_period_ms: int = field(5, positive)
    max_gpu_total_bytes: Unsigned64 = 0


class DynamicBatchConfig(Struct):
    enable_batch_size_tuning: bool
    enable_max_num_tokens_tuning: bool = False
    dynamic_batch_moving_average_window: int


class SchedulerConfig(Struct):
    capacity_scheduler_policy: CapacitySchedulerPolicy = CapacitySchedulerPolicy.GUARANTEED_NO_EVICT
    context_chunking_policy: ContextChunkingPolicy | None = None
    dynamic_batch_config: DynamicBatchConfig | None = None


class PeftCacheConfig(PeftCacheManagerConfig):
    """The Executor has its own class for the same options."""


class LookaheadDecodingConfig(Struct):
    max_window_size: int = field(REQUIRED, positive)
    max_ngram_size: int = field(REQUIRED, positive)
    max_verification_set_size: int = field(REQUIRED, not_negative)

    @staticmethod
    def get_default_lookahead_decoding_window() -> int:
        return 4

    @staticmethod
    def get_default_lookahead_decoding_ngram() -> int:
        return 3

    @staticmethod
    def get_default_lookahead_decoding_verification_set() -> int:
        return 4


class DecodingConfig(Struct):
    decoding_mode: Any = None
    lookahead_decoding_config: LookaheadDecodingConfig | None = None
    medusa_choices: list[list[int]] | None = None
    eagle_config: Any = None

    def __post_init__(self) -> None:
        has_mode = self.decoding_mode is not None
        check(
            has_mode or self.medusa_choices is None,
            "MedusaChoices are set, but DecodingMode is not set",
        )


class ExtendedRuntimePerfKnobConfig(Struct, positional=2):
    multi_block_mode: bool = True
    enable_context_fmha_fp32_acc: bool = False
    cuda_graph_mode: bool = False
    cuda_graph_cache_size: int = 0


class CacheTransceiverConfig(Struct):
    backend: Any = None
    max_tokens_in_buffer: Unsigned64 | None = None
    kv_transfer_timeout_ms: int | None = None
    kv_transfer_sender_future_timeout_ms: int | None = None


class GuidedDecodingBackend(NativeEnum):
    XGRAMMAR, LLGUIDANCE = range(2)


class GuidedDecodingConfig(Struct):
    backend: GuidedDecodingBackend
    encoded_vocab: list[str] | None = None
    tokenizer_str: str | None = None
    stop_token_ids: list[int] | None = None

    GuidedDecodingBackend = GuidedDecodingBackend


class LogitsPostProcessorConfig(Struct):
    processor_map: Any = None
    processor_batched: Any = None
    replicate: bool = True


class ParallelConfig(Struct, positional=0):
    device_ids: list[int] | None = None
    participant_ids: list[int] | None = None


class ExecutorConfig(Struct, extensible=True):
    max_beam_width: int = field(1, positive, "mMaxBeamWidth > 0")
    scheduler_config: SchedulerConfig = SchedulerConfig()
    kv_cache_config: KvCacheConfig = KvCacheConfig()
    enable_chunked_context: bool = False
    normalize_log_probs: bool = True
    iter_stats_max_iterations: int = field(1000, not_negative)
    request_stats_max_iterations: int = field(0, not_negative)
    batching_type: BatchingType = BatchingType.INFLIGHT
    max_batch_size: int | None = None
    max_num_tokens: int | None = None
    parallel_config: ParallelConfig | None = None
    peft_cache_config: PeftCacheConfig | None = PeftCacheConfig()
    logits_post_processor_config: LogitsPostProcessorConfig | None = None
    decoding_config: Any = None
    use_gpu_direct_storage: bool = False
    gpu_weights_percent: float = 1.0
    max_queue_size: int | None = None
    extended_runtime_perf_knob_config: ExtendedRuntimePerfKnobConfig = (
        ExtendedRuntimePerfKnobConfig()
    )
    debug_config: Any = None
    recv_poll_period_ms: int = 0
    max_seq_idle_microseconds: Unsigned64 = field(180_000_000, positive)
    spec_dec_config: Any = None
    guided_decoding_config: GuidedDecodingConfig | None = None
    additional_model_outputs: Any = None
    cache_transceiver_config: CacheTransceiverConfig | None = None
    gather_generation_logits: bool = False
    mm_embedding_offloading: bool = False
    enable_trt_overlap: bool = False
    fail_fast_on_attention_window_too_large: bool = False
