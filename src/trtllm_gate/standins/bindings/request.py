"""`LlmRequest`, which the PyTorch backend's own request class extends."""

import copy
import operator
import pickle
from typing import Any

from trtllm_gate.standins import differences
from trtllm_gate.standins.bindings.enums import FinishReason, LlmRequestState
from trtllm_gate.standins.bindings.request_arguments import LlmRequestArguments
from trtllm_gate.standins.bindings.request_progress import RequestProgress
from trtllm_gate.standins.bindings.results import RequestPerfMetrics, Result
from trtllm_gate.standins.bindings.runtime_options import SamplingConfig, steady_clock_now
from trtllm_gate.standins.errors import check, entry_point, refusal

# A copy of a request has these in common with the original.
_SHARED = ("_unfinished", "embedding_bias", "lora_weights", "lora_config")


def _metric(name: str) -> property:
    return property(operator.attrgetter(f"_metrics.kv_cache_metrics.{name}"))


class LlmRequest(RequestProgress):
    request_id: int
    max_new_tokens: int
    sampling_config: SamplingConfig
    cache_salt_id: int | None
    lora_weights: Any
    lora_config: Any

    global_steady_clock_offset = None
    alloc_total_blocks = _metric("num_total_allocated_blocks")
    alloc_new_blocks = _metric("num_new_allocated_blocks")
    reused_blocks = _metric("num_reused_blocks")
    missed_blocks = _metric("num_missed_blocks")
    kv_cache_hit_rate = _metric("kv_cache_hit_rate")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if len(args) == 1 and isinstance(args[0], LlmRequest):
            self._copy_from(args[0])
            return
        before = set(vars(self))
        arguments = LlmRequestArguments(*args, **kwargs)
        given = {name: getattr(arguments, name) for name in arguments.__fields__} | vars(arguments)
        prompt = given.pop("input_tokens")
        self.streaming = given.pop("is_streaming")
        self._drafts: list[int] = given.pop("draft_tokens") or []
        vars(self).update(given)
        beams = self.sampling_config.beam_width
        self._tokens = [list(prompt) for _ in range(beams)]
        self._finish_reasons = [FinishReason.NOT_FINISHED] * beams
        self.prompt_len = self.orig_prompt_len = self.max_sent_token_len = len(prompt)
        self.seq_slot: int | None = None
        self.decoding_iter = 0
        self.is_dummy_request = False
        self._index, self._parent_id, self._children = 0, None, 0
        sequences = (self.sampling_config.num_return_sequences or 1) if beams == 1 else 1
        self._sequences, self._unfinished = sequences, set(range(sequences))
        self._metrics = RequestPerfMetrics()
        self._metrics.timing_metrics.arrival_time = given["arrival_time"] or steady_clock_now()
        self._start_prefill()
        self._native_names = [*(vars(self).keys() - before), "_native_names"]

    def _copy_from(self, other: "LlmRequest") -> None:
        """Only the native part is copied. The release copies its own attributes itself."""
        for name in other._native_names:
            value = vars(other)[name]
            if name == "_tokens":
                value = [list(beam) for beam in value]
            elif name not in _SHARED:
                value = copy.deepcopy(value)
            vars(self)[name] = value

    def create_child_request(self, child_id: int) -> "LlmRequest":
        check(not self.is_child, "A child request cannot create its own child.")
        check(self._children + 1 < self._sequences, "Cannot create more child requests")
        self._children += 1
        self.sampling_config.random_seed = seeds = self.sampling_config.random_seed or [0]
        child = LlmRequest(self)
        child.request_id, child.seq_slot = child_id, None
        vars(child).update(_index=self._children, _parent_id=self.request_id)
        child.sampling_config.random_seed = [(seeds[0] + self._children) % 2**64]
        return child

    @property
    def is_child(self) -> bool:
        return self._parent_id is not None

    @property
    def parent_request_id(self) -> int:
        return self._parent_id or 0

    def get_tokens(self, beam: int | None = None) -> Any:
        return [list(each) for each in self._tokens] if beam is None else list(self._tokens[beam])

    def get_unique_tokens(self, beam: int) -> list[int]:
        """Only our own cache manager gets them back, so they need not be the real class."""
        return list(self.get_tokens(beam))

    def get_token(self, beam: int, pos: int) -> int:
        return int(self._tokens[beam][pos])

    def get_last_tokens(self, beam: int | None = None) -> Any:
        return [each[-1] for each in self._tokens] if beam is None else self._tokens[beam][-1]

    def get_num_tokens(self, beam: int) -> int:
        return len(self._tokens[beam])

    def get_beam_width_by_iter(self, for_next_iteration: bool = False) -> int:
        return self.sampling_config.beam_width

    @property
    def max_beam_num_tokens(self) -> int:
        return max(map(len, self._tokens))

    @property
    def max_num_generated_tokens(self) -> int:
        return self.max_beam_num_tokens - self.prompt_len

    @property
    def avg_decoded_tokens_per_iter(self) -> float:
        return self.max_num_generated_tokens / self.decoding_iter if self.decoding_iter else 0.0

    def will_complete_next_iteration(self) -> bool:
        return self.max_num_generated_tokens + 1 >= self.max_new_tokens

    def add_new_token(self, token: int, beam: int) -> int:
        self._tokens[beam].append(operator.index(token))
        return len(self._tokens[beam])

    def set_generated_tokens(self, generated_beam_tokens: list[list[int]]) -> None:
        for tokens, generated in zip(self._tokens, generated_beam_tokens, strict=False):
            tokens[self.prompt_len :] = generated

    def check_token_id_range(self, vocab_size: int) -> bool:
        return all(0 <= token < vocab_size for token in self._tokens[0])

    @property
    def draft_tokens(self) -> list[int] | None:
        return list(self._drafts) or None

    @draft_tokens.setter
    def draft_tokens(self, tokens: list[int] | None) -> None:
        if tokens is not None:
            self._drafts = [operator.index(token) for token in tokens]

    @property
    def num_draft_tokens(self) -> int:
        return len(self._drafts)

    def has_draft_tokens(self) -> bool:
        return bool(self._drafts)

    def remove_lora_tensors(self) -> None:
        self.lora_weights = self.lora_config = None

    def pause(self, max_input_len: int) -> None:
        """What one beam has generated becomes its prompt, and what exceeds the limit is lost."""
        length = self.prompt_len
        if len(self._tokens) == 1:
            length = min(max_input_len, self.max_beam_num_tokens)
        for tokens in self._tokens:
            del tokens[length:]
        self.max_new_tokens -= length - self.prompt_len
        self.prompt_len, self.seq_slot = length, None
        self._start_prefill()

    def set_finished_reason(self, finish_reason: FinishReason, beam: int) -> None:
        if not isinstance(finish_reason, FinishReason):
            raise refusal(TypeError("set_finished_reason(): incompatible function arguments"))
        self._finish_reasons[beam] = finish_reason

    def finish_by_reason(self, finish_reason: FinishReason) -> None:
        for beam, reason in enumerate(self._finish_reasons):
            if reason is FinishReason.NOT_FINISHED:
                self.set_finished_reason(finish_reason, beam)
        self.state = LlmRequestState.GENERATION_COMPLETE

    @property
    def is_finished_due_to_length(self) -> bool:
        return set(self._finish_reasons) == {FinishReason.LENGTH}

    @property
    def is_finished_due_to_cancellation(self) -> bool:
        return set(self._finish_reasons) == {FinishReason.CANCELLED}

    def set_first_scheduled_time(self) -> None:
        timing = self._metrics.timing_metrics
        timing.first_scheduled_time = timing.first_scheduled_time or steady_clock_now()

    def update_perf_metrics(self, iter_counter: int) -> None:
        metrics, now = self._metrics, steady_clock_now()
        metrics.iter = iter_counter
        if metrics.first_iter is None:
            metrics.first_iter, metrics.timing_metrics.first_token_time = iter_counter, now
        if self.is_finished:
            metrics.last_iter, metrics.timing_metrics.last_token_time = iter_counter, now

    def create_serialized_result(
        self, use_fast_logits: bool = False, mpi_world_rank: int = 0
    ) -> tuple[bytes, bool]:
        if not self.is_finished and not self._has_news_to_stream():
            return b"", False
        result = self._result()
        self.max_sent_token_len = self.max_beam_num_tokens
        return pickle.dumps(result), result.is_final

    def _has_news_to_stream(self) -> bool:
        generating = self.state is LlmRequestState.GENERATION_IN_PROGRESS
        if differences.current().winds_down_requests:
            generating = self.is_generation_in_progress_state
        has_news = self.max_beam_num_tokens > self.max_sent_token_len
        return bool(self.streaming and generating and has_news)

    def _result(self) -> Result:
        if self.is_finished:
            self._unfinished.discard(self._index)
        start = self.orig_prompt_len if self.exclude_input_from_output else 0
        if self.streaming:
            whole = len(self._tokens) > 1  # beams change, so each response has all of them
            start = self.orig_prompt_len if whole else self.max_sent_token_len
        beams = min(len(self._tokens), self.sampling_config.num_return_sequences or 2**31)
        result = Result(
            is_final=not self._unfinished,
            is_sequence_final=self.is_finished,
            sequence_index=self._index,
            output_token_ids=[tokens[start:] for tokens in self._tokens[:beams]],
            finish_reasons=self._finish_reasons[:beams],
            decoding_iter=self.decoding_iter,
            avg_decoded_tokens_per_iter=self.avg_decoded_tokens_per_iter,
        )
        if self.return_log_probs:  # the release keeps the real ones in Python
            result.cum_log_probs, result.log_probs = [0.0] * beams, [[]] * beams
        if self.return_perf_metrics:
            result.request_perf_metrics = self._metrics
        return result


@entry_point
def add_new_tokens_to_requests(
    requests: list[LlmRequest], tokens: list[int], beam_idx: int
) -> None:
    check(len(requests) == len(tokens), "Expected the same number of requests and tokens.")
    for request, token in zip(requests, tokens, strict=True):
        request.add_new_token(token, beam_idx)
