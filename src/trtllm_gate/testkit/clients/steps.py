"""The statistics of one step of a runtime, whether they came as bindings or as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Step:
    """One iteration's statistics."""

    starting: int  # requests in their context phase
    generating: int
    paused: int
    queued: int
    context_tokens: int
    max_blocks: int
    free_blocks: int
    used_blocks: int
    reused_blocks: int  # since the runtime started, as is the next
    allocated_blocks: int
    block_size: int
    used_cross_blocks: int = 0

    @classmethod
    def from_binding(cls, stats: Any) -> "Step":
        batch, kv = stats.inflight_batching_stats, stats.kv_cache_stats
        return cls(
            *(batch.num_context_requests, batch.num_gen_requests, batch.num_paused_requests),
            *(stats.num_queued_requests, batch.num_ctx_tokens),
            *(kv.max_num_blocks, kv.free_num_blocks, kv.used_num_blocks),
            *(kv.reused_blocks, kv.alloc_total_blocks, kv.tokens_per_block),
            stats.cross_kv_cache_stats.used_num_blocks if stats.cross_kv_cache_stats else 0,
        )

    @classmethod
    def from_json(cls, stats: Mapping[str, Any]) -> "Step":
        batch, kv = stats["inflightBatchingStats"], stats["kvCacheStats"]
        return cls(
            *(batch["numContextRequests"], batch["numGenRequests"], batch["numPausedRequests"]),
            *(stats["numQueuedRequests"], batch["numCtxTokens"]),
            *(kv["maxNumBlocks"], kv["freeNumBlocks"], kv["usedNumBlocks"]),
            *(kv["reusedBlocks"], kv["allocTotalBlocks"], kv["tokensPerBlock"]),
        )
