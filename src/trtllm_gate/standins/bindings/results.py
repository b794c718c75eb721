"""What the runtime reports: a request's results, and the statistics of a step."""

import json
import pickle
import re
from datetime import timedelta
from typing import Any

from trtllm_gate.standins.bindings.conversion import Double, Unsigned64
from trtllm_gate.standins.bindings.enums import FinishReason, RequestStage
from trtllm_gate.standins.bindings.struct import Struct, field
from trtllm_gate.standins.errors import entry_point


class TimingMetrics(Struct, reports=True):
    arrival_time: timedelta = timedelta()
    first_scheduled_time: timedelta = timedelta()
    first_token_time: timedelta = timedelta()
    last_token_time: timedelta = timedelta()
    kv_cache_transfer_start: timedelta = timedelta()
    kv_cache_transfer_end: timedelta = timedelta()
    kv_cache_size: Unsigned64 = 0


class KvCacheMetrics(Struct, reports=True):
    num_total_allocated_blocks: int = 0
    num_new_allocated_blocks: int = 0
    num_reused_blocks: int = 0
    num_missed_blocks: int = 0
    kv_cache_hit_rate: float = 0.0


class SpeculativeDecodingMetrics(Struct, reports=True):
    acceptance_rate: float = 0.0
    total_accepted_draft_tokens: int = 0
    total_draft_tokens: int = 0


class RequestPerfMetrics(Struct, reports=True):
    timing_metrics: TimingMetrics = TimingMetrics()
    kv_cache_metrics: KvCacheMetrics = KvCacheMetrics()
    speculative_decoding: SpeculativeDecodingMetrics = SpeculativeDecodingMetrics()
    first_iter: Unsigned64 | None = None
    last_iter: Unsigned64 | None = None
    iter: Unsigned64 | None = None


class Result(Struct, reports=True):
    is_final: bool = False
    output_token_ids: list[list[int]] = field([])
    cum_log_probs: list[float] | None = None
    log_probs: list[list[float]] | None = None
    context_logits: Any = None
    generation_logits: Any = None
    spec_dec_fast_logits_info: Any = None
    encoder_output: Any = None
    finish_reasons: list[FinishReason] = field([])
    sequence_index: int = 0
    is_sequence_final: bool = False
    decoding_iter: int = 0
    avg_decoded_tokens_per_iter: float = 0.0
    context_phase_params: Any = None
    request_perf_metrics: RequestPerfMetrics | None = None
    additional_outputs: list[Any] = field([])


@entry_point
def deserialize_result(serialized: bytes) -> Any:
    return pickle.loads(serialized)


class KvCacheStats(Struct, reports=True):
    max_num_blocks: int = 0
    free_num_blocks: int = 0
    used_num_blocks: int = 0
    tokens_per_block: int = 0
    alloc_total_blocks: int = 0
    alloc_new_blocks: int = 0
    reused_blocks: int = 0
    missed_blocks: int = 0
    cache_hit_rate: float = 0.0


class StaticBatchingStats(Struct, reports=True):
    num_scheduled_requests: int = 0
    num_context_requests: int = 0
    num_ctx_tokens: int = 0
    num_gen_tokens: int = 0
    empty_gen_slots: int = 0


class InflightBatchingStats(Struct, reports=True):
    num_scheduled_requests: int = 0
    num_context_requests: int = 0
    num_gen_requests: int = 0
    num_paused_requests: int = 0
    num_ctx_tokens: int = 0
    micro_batch_id: int = 0
    avg_num_decoded_tokens_per_iter: float = 0.0


class SpecDecodingStats(Struct, reports=True):
    num_draft_tokens: int = 0
    num_accepted_tokens: int = 0
    num_requests_with_draft_tokens: int = 0
    acceptance_length: Double = 0.0
    iter_latency_ms: Double = 0.0
    draft_overhead: Double = 0.0


class IterationStats(Struct, reports=True):
    timestamp: str = ""
    iter: Unsigned64 = 0
    iter_latency_ms: Double = 0.0
    new_active_requests_queue_latency_ms: Double = 0.0
    num_new_active_requests: int = 0
    num_active_requests: int = 0
    num_queued_requests: int = 0
    num_completed_requests: int = 0
    max_num_active_requests: int = 0
    gpu_mem_usage: Unsigned64 = 0
    cpu_mem_usage: Unsigned64 = 0
    pinned_mem_usage: Unsigned64 = 0
    kv_cache_stats: KvCacheStats | None = None
    cross_kv_cache_stats: KvCacheStats | None = None
    static_batching_stats: StaticBatchingStats | None = None
    inflight_batching_stats: InflightBatchingStats | None = None
    specdec_stats: SpecDecodingStats | None = None

    def to_json_str(self) -> str:
        record = _as_json(self)
        record["specDecodingStats"] = record.pop("specdecStats")
        del record["crossKvCacheStats"]
        # Only the C++ Executor can set these.
        for limit in ("maxBatchSize", "maxNumTokens"):
            record |= {limit + kind: 0 for kind in ("Static", "TunerRecommended", "Runtime")}
        return json.dumps(record, sort_keys=True)


class DisServingRequestStats(Struct, reports=True):
    kv_cache_transfer_ms: Double = 0.0
    kv_cache_size: Unsigned64 = 0


class RequestStats(Struct, reports=True):
    id: Unsigned64 = 0
    stage: RequestStage = RequestStage.QUEUED
    context_prefill_position: int = 0
    num_generated_tokens: int = 0
    avg_num_decoded_tokens_per_iter: float = 0.0
    scheduled: bool = False
    paused: bool = False
    dis_serving_stats: DisServingRequestStats | None = None
    alloc_total_blocks_per_request: int = 0
    alloc_new_blocks_per_request: int = 0
    reused_blocks_per_request: int = 0
    missed_blocks_per_request: int = 0
    kv_cache_hit_rate_per_request: float = 0.0

    def to_json_str(self) -> str:
        return json.dumps(_as_json(self), sort_keys=True)


def _as_json(value: Any) -> Any:
    if isinstance(value, RequestStage):
        return value.name
    if isinstance(value, Struct):
        return {_cpp_name(name): _as_json(getattr(value, name)) for name in value.__fields__}
    return value


def _cpp_name(name: str) -> str:
    """`iter_latency_ms` is `iterLatencyMS`."""
    return re.sub(r"_(ms$|.)", lambda match: match[1].upper(), name)
