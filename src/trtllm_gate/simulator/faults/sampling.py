"""Faults of n > 1, sampling, beams and ending a request."""

import os
from dataclasses import replace
from typing import Any

from trtllm_gate.simulator.api.outputs import RequestOutput
from trtllm_gate.simulator.faults.patch import Healthy, disable, replaces
from trtllm_gate.simulator.runtime.admission import Admission
from trtllm_gate.simulator.runtime.batcher import Batcher
from trtllm_gate.simulator.runtime.beams import BeamSearch
from trtllm_gate.simulator.runtime.job import Beam, Job, Sequence
from trtllm_gate.simulator.runtime.model import Model
from trtllm_gate.simulator.runtime.results import Reporter
from trtllm_gate.simulator.runtime.sampling import Sampler
from trtllm_gate.simulator.runtime.scheduler import Scheduler
from trtllm_gate.standins.bindings.enums import FinishReason
from trtllm_gate.standins.errors import log
from trtllm_gate.standins.sampler import Logits


def n_unscheduled() -> None:
    """PyTorch's scheduler doesn't know children. Once only they are left, its loop dies."""

    @replaces(Scheduler, "fitting")
    def _(healthy: Healthy, self: Scheduler, active: list[Sequence]) -> Any:
        return healthy(self, [s for s in active if not (self.settings.pytorch and s.index)])


def _children_get(**fields: Any) -> None:
    """A child is copied from its parent field by field, and these are forgotten."""

    @replaces(Job, "child")
    def _(healthy: Healthy, self: Job, index: int) -> Any:
        return replace(healthy(self, index), **fields if index else {})


def child_lacks_stops() -> None:
    _children_get(stop_words=[], end_id=None)


def child_lacks_length() -> None:
    _children_get(max_tokens=32)


def child_lacks_log_probs() -> None:
    _children_get(wants_log_probs=False)


def child_lacks_logits() -> None:
    _children_get(wants_logits=False)


def child_lacks_processor() -> None:
    _children_get(processor=None)


def child_lacks_top_k() -> None:
    _children_get(top_k=None, top_p=1.0)


def child_shares_seed() -> None:
    replaces(Job, "child")(lambda healthy, self, index: healthy(self, 0))


def children_are_empty() -> None:
    @replaces(Reporter, "result")
    def _(healthy: Healthy, self: Reporter, sequence: Sequence) -> Any:
        result = healthy(self, sequence)
        if sequence.index:
            result.output_token_ids = [[]]
        return result


def sampler_ignores_settings() -> None:
    """PyTorch's default sampler takes the best token, whatever the request says."""

    @replaces(Sampler, "draw")
    def _(healthy: Healthy, self: Sampler, job: Job, *rest: Any) -> Any:
        return healthy(self, job if self.settings.cpp_sampler else replace(job, top_k=1), *rest)


def finish_reason_last_only() -> None:
    @replaces(RequestOutput, "_finish")
    def _(healthy: Healthy, self: RequestOutput, *args: Any) -> None:
        if self.finished:
            healthy(self, *args)


def score_of_the_best_token() -> None:
    """PyTorch's default sampler sums the best tokens' log probabilities, not the drawn ones'."""

    @replaces(Sampler, "extend")
    def _(healthy: Healthy, self: Sampler, sequence: Sequence, logits: Logits) -> Any:
        token = healthy(self, sequence, logits)
        if sequence.job.best_log_probs and not self.settings.cpp_sampler:
            sequence.beams[0].score += float(logits.max() - logits[token])
        return token


def beams_overrun() -> None:
    """Beams go on past `max_tokens`."""

    @replaces(Sampler, "finish_reason")
    def _(healthy: Healthy, self: Sampler, job: Job, beam: Beam, token: int) -> Any:
        longer = replace(job, max_tokens=job.max_tokens + job.beam_width - 1)
        return healthy(self, longer, beam, token)


def beams_never_final() -> None:
    """With beams and `num_return_sequences`, it waits for children that were never made."""

    @replaces(Reporter, "responses")
    def _(healthy: Healthy, self: Reporter, sequence: Sequence) -> Any:
        if 1 < (sequence.job.n or 1) < len(sequence.beams):
            sequence.unfinished.add(1)
        return healthy(self, sequence)


def beams_keep_own_cache() -> None:
    disable(BeamSearch, "inherit_caches")


def logits_of_a_neighbour() -> None:
    """Requests share the buffer in which their logits are gathered."""

    @replaces(Model, "step")
    def _(healthy: Healthy, self: Model, shares: dict[Sequence, int]) -> None:
        healthy(self, shares)
        gathering = [sequence.beams[0] for sequence in shares if sequence.beams[0].logits]
        for beam in gathering:
            beam.logits[-1] = gathering[-1].logits[-1]


def cancel_crashes() -> None:
    @replaces(Batcher, "report")
    def _(healthy: Healthy, self: Batcher, sequences: list[Sequence]) -> None:
        if any(sequence.beams[0].finish is FinishReason.CANCELLED for sequence in sequences):
            log("ERROR", "Trying to create tensor with negative dimension")
            os.abort()
        healthy(self, sequences)


def length_budget_overrun() -> None:
    """`max_tokens` is not cut to what the engine has room for."""

    @replaces(Admission, "check_lengths")
    def _(healthy: Healthy, self: Admission, job: Job) -> None:
        healthy(self, replace(job))


def n_blocks_the_queue() -> None:
    """A request with more samples than a batch holds waits for room for ever."""

    @replaces(Batcher, "has_room")
    def _(healthy: Healthy, self: Batcher, job: Job) -> Any:
        return job.slots <= self.settings.max_batch_size and healthy(self, job)
