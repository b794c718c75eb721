"""A request as the runtime sees it, whichever API it came through, and its sequences."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor

from trtllm_gate.standins.bindings.enums import FinishReason
from trtllm_gate.standins.kv.tree import Block, Key
from trtllm_gate.standins.sampler import Logits, SamplingOptions


@dataclass
class Job(SamplingOptions):
    prompt: list[int]
    max_tokens: int
    streaming: bool = False
    n: int | None = None
    beam_width: int = 1
    processor: Callable[..., Any] | None = None
    table: Tensor | None = None
    extra_ids: list[int] | None = None
    features: Tensor | None = None
    encoder_length: int | None = None
    echoes_prompt: bool = False
    wants_log_probs: bool = False
    best_log_probs: int = 0  # of how many of the best tokens, beside the drawn one's
    wants_logits: bool = False
    id: int = 0

    @property
    def slots(self) -> int:
        """Its share of the batch size. Beams count once; sampled sequences count each."""
        return 1 if self.beam_width > 1 else self.n or 1

    def child(self, index: int) -> "Job":
        return replace(self, seed=(self.seed or 0) + index)


@dataclass(eq=False)
class Beam:
    """One line of tokens, with its cache. Without beam search a sequence has just one."""

    tokens: list[int]
    blocks: list[Block] = field(default_factory=list)
    log_probs: list[float] = field(default_factory=list)
    logits: list[Logits] = field(default_factory=list, compare=False)
    score: float = 0.0
    finish: FinishReason = FinishReason.NOT_FINISHED

    @property
    def slots(self) -> list[int]:
        return [block.slot for block in self.blocks]


class Sequence:
    """The unit of scheduling."""

    def __init__(self, job: Job, index: int, unfinished: set[int]) -> None:
        self.job, self.index = job, index
        self.unfinished = unfinished  # the request's sequences that have yet to end
        self.beams = [Beam(list(job.prompt)) for _ in range(job.beam_width)]
        self.random = np.random.default_rng(job.seed)
        self.cached = 0  # positions whose keys and values are in the blocks
        self.sent = len(job.prompt)
        self.steps = 0
        self.drafts: list[int] = []
        self.best_log_probs: list[dict[int, float]] = []
        self.cross_blocks: list[Block] = []

    @property
    def length(self) -> int:
        return max(len(beam.tokens) for beam in self.beams)

    @property
    def started(self) -> bool:
        return bool(self.beams[0].blocks)

    @property
    def generating(self) -> bool:
        return self.steps > 0 and self.cached == self.length - 1

    @property
    def finished(self) -> bool:
        return all(beam.finish is not FinishReason.NOT_FINISHED for beam in self.beams)

    def reusable(self) -> bool:
        """Whether the tokens and their extra ids say all that the cache depends on."""
        job = self.job
        anonymous_table = job.table is not None and job.extra_ids is None
        return job.beam_width == 1 and job.features is None and not anonymous_table

    def key(self, length: int) -> Key:
        extra_ids = self.job.extra_ids or []
        return tuple(zip(self.beams[0].tokens[:length], extra_ids + [0] * length, strict=False))


def sequences_of(job: Job) -> list[Sequence]:
    unfinished = set(range(job.slots))
    return [Sequence(job.child(index), index, unfinished) for index in range(job.slots)]
