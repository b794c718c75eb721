"""Faults of seeds, log probabilities and sampling options."""

from dataclasses import replace
from typing import Any

import numpy as np

from trtllm_gate.simulator.faults.patch import Healthy, replaces
from trtllm_gate.simulator.runtime.job import Job, Sequence
from trtllm_gate.simulator.runtime.medusa import Medusa
from trtllm_gate.simulator.runtime.model import Model
from trtllm_gate.simulator.runtime.sampling import Sampler
from trtllm_gate.standins.sampler import Logits


def seed_of_a_neighbour() -> None:
    """Single samples that start in one step all get the seed of the first."""

    @replaces(Model, "step")
    def _(healthy: Healthy, self: Model, shares: dict[Sequence, int]) -> None:
        starting = [each for each in shares if not each.steps and (each.job.n or 1) == 1]
        for sequence in starting:
            sequence.random = np.random.default_rng(starting[0].job.seed)
        healthy(self, shares)


def beam_log_probs_of_another_row() -> None:
    """A request that moves up in the batch gets the last values of the one that was there."""
    rows_before: list[Sequence] = []

    @replaces(Model, "step")
    def _(healthy: Healthy, self: Model, shares: dict[Sequence, int]) -> None:
        healthy(self, shares)
        rows = [sequence for sequence in shares if len(sequence.beams) > 1]
        for sequence, before in zip(rows, rows_before, strict=False):
            if sequence is not before and sequence in rows_before:
                for beam, other in zip(sequence.beams, before.beams, strict=False):
                    beam.log_probs[-1:] = other.log_probs[-1:]
        rows_before[:] = rows


def log_probs_not_normalized() -> None:
    """`normalize_log_probs` is lost on its way to the decoder."""

    @replaces(Sampler, "log_prob")
    def _(healthy: Healthy, self: Sampler, job: Job, logits: Logits, token: int) -> Any:
        return healthy(self, replace(job, top_k=None), logits, token)


def medusa_ignores_top_k() -> None:
    @replaces(Medusa, "extend")
    def _(healthy: Healthy, self: Medusa, sequence: Sequence, *args: Any) -> None:
        sequence.job.top_k = 1
        healthy(self, sequence, *args)
