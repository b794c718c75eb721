"""Faults at the limits of a step, a batch and a pool, and of cancelling."""

from dataclasses import replace
from typing import Any

from trtllm_gate.simulator.api import startup
from trtllm_gate.simulator.faults.patch import Healthy, replaces
from trtllm_gate.simulator.network.attention import StepTokens
from trtllm_gate.simulator.runtime.admission import Admission
from trtllm_gate.simulator.runtime.batcher import Batcher
from trtllm_gate.simulator.runtime.job import Beam, Job, Sequence
from trtllm_gate.simulator.runtime.memory import Memory
from trtllm_gate.simulator.runtime.model import Model
from trtllm_gate.simulator.runtime.scheduler import Scheduler
from trtllm_gate.standins.errors import check


def late_cancel_hits_another() -> None:
    """A cancellation that comes after its request's end falls on the next request."""

    @replaces(Batcher, "cancel")
    def _(healthy: Healthy, self: Batcher, request_id: int) -> Any:
        return healthy(self, request_id) or healthy(self, request_id + 1)


def pool_ignores_its_cap() -> None:
    @replaces(startup, "_cache")
    def _(healthy: Healthy, *args: Any) -> Any:
        settings = healthy(*args)
        return replace(settings, max_tokens=4 * settings.max_tokens)


def batch_takes_one_more() -> None:
    @replaces(Batcher, "has_room")
    def _(healthy: Healthy, self: Batcher, job: Job) -> Any:
        return (
            healthy(self, job) or len(self.active) + job.slots - 1 == self.settings.max_batch_size
        )


def full_batch_is_refused() -> None:
    @replaces(Admission, "check_options")
    def _(healthy: Healthy, self: Admission, job: Job) -> None:
        check(job.slots == 1 or job.slots < self.settings.max_batch_size, "n is too large")
        healthy(self, job)


def prompts_over_budget() -> None:
    """Without chunks, a step takes every prompt that has blocks."""

    @replaces(Scheduler, "shares")
    def _(healthy: Healthy, self: Scheduler, sequences: list[Sequence]) -> Any:
        tokens = sum(sequence.length - sequence.cached for sequence in sequences)
        check(self.settings.chunked or tokens <= self.settings.max_num_tokens, "too many tokens")
        return healthy(self, sequences)


def last_chunk_of_one_token() -> None:
    """A prompt's last chunk is put at position 0 if it has just one token."""

    @replaces(Model, "span")
    def _(healthy: Healthy, self: Model, sequence: Sequence, beam: Beam, share: int) -> StepTokens:
        span: StepTokens = healthy(self, sequence, beam, share)
        if not sequence.generating and len(span.tokens) == 1:
            span.positions = [0]
        return span


def joining_shifts_positions() -> None:
    """In a step with both phases, a running request is placed after the new one's prompt."""

    @replaces(Model, "forward")
    def _(healthy: Healthy, self: Model, groups: list[list[StepTokens]]) -> Any:
        longest = max(len(group[0].tokens) for group in groups)
        for span in (group[0] for group in groups if len(group[0].tokens) == 1):
            span.positions = [span.positions[0] + longest - 1]
        return healthy(self, groups)


def last_token_is_stored() -> None:
    """The last token of an output is stored for reuse, though it was never computed."""

    @replaces(Memory, "finish")
    def _(healthy: Healthy, self: Memory, sequence: Sequence) -> None:
        if sequence.finished and sequence.generating:
            self.store(sequence, sequence.length)
            self.release(sequence)
        else:
            healthy(self, sequence)
