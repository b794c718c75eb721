"""Faults of Medusa and of prompt tables."""

import itertools
from dataclasses import replace
from typing import Any

from torch import Tensor

from trtllm_gate.simulator.faults.patch import Healthy, replaces
from trtllm_gate.simulator.native import InvalidShape
from trtllm_gate.simulator.network.attention import StepTokens
from trtllm_gate.simulator.network.llama import LlamaNetwork
from trtllm_gate.simulator.runtime.admission import Admission
from trtllm_gate.simulator.runtime.job import Job, Sequence
from trtllm_gate.simulator.runtime.medusa import Medusa
from trtllm_gate.simulator.runtime.results import Reporter
from trtllm_gate.standins.errors import check
from trtllm_gate.standins.sampler import Logits


def medusa_task_broadcast() -> None:
    """A generating request gets one task, however many draft tokens it has."""

    @replaces(LlamaNetwork, "tasks")
    def _(healthy: Healthy, self: LlamaNetwork, spans: list[StepTokens]) -> Any:
        return healthy(self, [s if s.tree is None else replace(s, tokens=[0]) for s in spans])


def medusa_task_slice() -> None:
    """Likewise, where the tasks are first stretched to the tokens' shape by a slice."""
    medusa_task_broadcast()

    @replaces(LlamaNetwork, "table_rows")
    def _(healthy: Healthy, self: LlamaNetwork, rows: Tensor, tasks: list[int], size: int) -> Any:
        if len(tasks) not in (1, len(rows)):
            raise InvalidShape("ISliceLayer has out of bounds access on axis 0")
        return healthy(self, rows, tasks, size)


def medusa_branch_not_moved() -> None:
    """The cache keeps the tree's first nodes, not the accepted ones."""

    @replaces(Medusa, "keep_branch")
    def _(healthy: Healthy, self: Medusa, sequence: Sequence, branch: list[int]) -> None:
        healthy(self, sequence, list(range(len(branch))))


def medusa_sees_other_branches() -> None:
    @replaces(Medusa, "add_drafts")
    def _(healthy: Healthy, self: Medusa, span: StepTokens, drafts: list[int]) -> None:
        healthy(self, span, drafts)
        span.tree = self.mask.new_ones(self.mask.shape).tril()


def medusa_runs_past_the_end() -> None:
    """Only a step's last token can end the request."""

    @replaces(Medusa, "accept")
    def _(
        healthy: Healthy, self: Medusa, sequence: Sequence, node: int, logits: list[Logits]
    ) -> Any:
        job, token = sequence.job, int(logits[node].argmax())
        if sequence.drafts and any(sequence.drafts[c - 1] == token for c in self.children[node]):
            sequence.job = replace(job, end_id=None, stop_words=[], max_tokens=job.max_tokens + 8)
        child = healthy(self, sequence, node, logits)
        sequence.job = job
        return child


def medusa_streams_one_token() -> None:
    """A streamed response holds a step's last token alone."""

    @replaces(Reporter, "result")
    def _(healthy: Healthy, self: Reporter, sequence: Sequence) -> Any:
        if sequence.job.streaming and sequence.drafts:
            sequence.sent = max(sequence.sent, sequence.length - 1)
        return healthy(self, sequence)


def table_needs_extra_ids() -> None:
    @replaces(Admission, "check_table")
    def _(healthy: Healthy, self: Admission, job: Job, table: Tensor) -> None:
        message = "Input token extra ids must be provided when enabling kv cache reuse"
        check(job.extra_ids or not self.settings.cache.reuse, f"{message} with prompt table")
        healthy(self, job, table)


def table_of_the_first_request() -> None:
    """One task is broadcast over the whole batch."""
    replaces(LlamaNetwork, "tasks")(lambda healthy, self, spans: [0])


def table_read_before_copy() -> None:
    """One prompt in twenty is read before its table has arrived."""
    count = itertools.count(1)

    @replaces(LlamaNetwork, "embed")
    def _(healthy: Healthy, self: LlamaNetwork, spans: list[StepTokens]) -> Any:
        for span in spans:
            if span.table is not None and span.start == 0 and next(count) % 20 == 0:
                span.table = span.table * 0
        return healthy(self, spans)


def table_reuse_ignores_image() -> None:
    replaces(Sequence, "reusable")(
        lambda healthy, self: healthy(self) or self.job.table is not None
    )
