"""The two compiled schedulers, over the rules that the simulator also uses."""

from collections.abc import Iterable, Iterator
from typing import Any

from trtllm_gate.standins import differences
from trtllm_gate.standins.bindings.enums import (
    CapacitySchedulerPolicy,
    ContextChunkingPolicy,
    LlmRequestState,
)
from trtllm_gate.standins.bindings.kv_demand import Demand
from trtllm_gate.standins.bindings.kv_manager import KVCacheManager
from trtllm_gate.standins.bindings.kv_sequences import Sequences, key_of
from trtllm_gate.standins.bindings.request import LlmRequest
from trtllm_gate.standins.bindings.struct import Struct
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.kv import policies

Requests = list[LlmRequest]


class ReqIdsSet(set[int]):
    insert = set.add
    erase = set.discard


class CapacityScheduler(Struct):
    """Chooses the requests for which there are cache blocks, and those to pause for them."""

    max_num_requests: int
    capacity_scheduler_policy: CapacitySchedulerPolicy
    has_kv_cache_manager: bool
    two_step_lookahead: bool = False
    no_schedule_until_state: LlmRequestState = LlmRequestState.CONTEXT_INIT
    no_schedule_after_state: LlmRequestState = LlmRequestState.GENERATION_COMPLETE

    def __call__(
        self,
        active_requests: Requests,
        kv_cache_manager: KVCacheManager | None = None,
        peft_cache_manager: Any = None,
    ) -> tuple[Requests, Requests, Requests]:
        """Those that fit, those that wait for another server's cache, and those to pause."""
        active = _between(active_requests, self)
        if kv_cache_manager is None:
            return active[: self.max_num_requests], [], []
        sequences, policy = kv_cache_manager.sequences, self.capacity_scheduler_policy
        may_pause = policy is CapacitySchedulerPolicy.MAX_UTILIZATION
        demand = Demand(sequences, may_pause, steps=2 if self.two_step_lookahead else 1)
        started = [request for request in active if _has_started(request)]
        if may_pause:
            paused = policies.newest_to_pause(
                started, sequences.cache.free, demand.blocks_wanted, demand.blocks_held
            )
            if paused:
                return started[: -len(paused)], [], paused
        if started and policy is CapacitySchedulerPolicy.STATIC_BATCH:
            return started, [], []
        free = sequences.cache.free - sum(map(demand.blocks_wanted, started))
        new = policies.first_that_fit(_ready(active, sequences), free, demand.blocks_wanted)
        if peft_cache_manager is not None:
            new = peft_cache_manager.with_room_for_adapters(started, new)
        return (started + new)[: self.max_num_requests], [], []


def _has_started(request: LlmRequest) -> bool:
    return not (request.is_context_init_state and request.is_first_context_chunk)


def _ready(active: Requests, sequences: Sequences) -> Iterator[LlmRequest]:
    """The new requests, less those whose next block another is about to compute for them."""
    cache = sequences.cache
    prefilling = [request for request in active if request.is_context_init_state]
    coming = set()
    for request in sorted(prefilling, key=lambda request: not _has_started(request)):
        block = cache.first_uncached(key_of(request)) if cache.settings.reuse else None
        if not _has_started(request) and (block is None or block not in coming):
            yield request
        coming.add(block)


def _between(requests: Iterable[LlmRequest], scheduler: Any) -> Requests:
    states = range(scheduler.no_schedule_until_state.value, scheduler.no_schedule_after_state.value)
    return [request for request in requests if request.state.value in states]


class ContextChunkingConfig(Struct):
    chunking_policy: ContextChunkingPolicy
    chunk_unit_size: int

    def __post_init__(self) -> None:
        if self.chunking_policy is not ContextChunkingPolicy.FIRST_COME_FIRST_SERVED:
            raise NoStandIn(str(self.chunking_policy))


class MicroBatchScheduler(Struct):
    """Divides a step's token budget."""

    ctx_chunk_config: ContextChunkingConfig | None = None
    max_context_length: int | None = None
    no_schedule_until_state: LlmRequestState = LlmRequestState.CONTEXT_INIT
    no_schedule_after_state: LlmRequestState = (
        LlmRequestState.GENERATION_TO_COMPLETE
        if differences.current().winds_down_requests
        else LlmRequestState.GENERATION_COMPLETE
    )

    def __call__(
        self,
        active_requests: Requests,
        inflight_req_ids: Iterable[int],
        max_batch_size_runtime: int,
        max_num_tokens_runtime: int | None,
    ) -> tuple[Requests, Requests]:
        """The requests that compute a prompt or a chunk of one, and those that generate."""
        inflight = set(inflight_req_ids)
        waiting = [r for r in _between(active_requests, self) if r.request_id not in inflight]
        waiting = sorted(waiting[:max_batch_size_runtime], key=lambda r: r.is_context_init_state)
        budget = max_num_tokens_runtime or 2**31
        shares = policies.token_shares(waiting, budget, self._tokens_wanted, self._chunk_unit)
        contexts = [request for request in shares if request.is_context_init_state]
        generating = [request for request in shares if not request.is_context_init_state]
        if self.ctx_chunk_config:
            for request in contexts:
                request.context_chunk_size = shares[request]
                if request.is_last_context_chunk:
                    del request._drafts[shares[request] - request.context_chunk_size :]
        contexts.sort(key=lambda request: (request.is_last_context_chunk, _adapter(request)))
        return contexts, sorted(generating, key=_adapter)

    def _tokens_wanted(self, request: LlmRequest) -> int:
        if not request.is_context_init_state:
            return request.get_beam_width_by_iter() + request.num_draft_tokens
        if self.ctx_chunk_config:
            return request.context_remaining_length + request.num_draft_tokens
        tokens = request.get_num_tokens(0) + request.num_draft_tokens
        limit = self.max_context_length
        message = f"The number of context tokens ({tokens}) exceeds the limit value ({limit})"
        check(limit is None or tokens <= limit, message)
        return tokens

    def _chunk_unit(self, request: LlmRequest) -> int | None:
        if self.ctx_chunk_config and request.is_context_init_state:
            return self.ctx_chunk_config.chunk_unit_size
        return None


def _adapter(request: LlmRequest) -> int:
    return -1 if request.lora_task_id is None else int(request.lora_task_id)
