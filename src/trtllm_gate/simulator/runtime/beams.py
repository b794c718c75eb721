"""Beam search, with no length penalty. Each beam has its own blocks."""

from dataclasses import replace

import numpy as np

from trtllm_gate.simulator.network.pool import Pool
from trtllm_gate.simulator.runtime.job import Beam, Sequence
from trtllm_gate.simulator.runtime.sampling import Sampler
from trtllm_gate.standins.bindings.enums import FinishReason
from trtllm_gate.standins.sampler import Logits, adjusted, log_probabilities

Candidate = tuple[float, Beam, int | None, float]  # total score, parent, token, its log prob


class BeamSearch:
    def __init__(self, sampler: Sampler, pool: Pool) -> None:
        self.sampler, self.pool = sampler, pool

    def extend(self, sequence: Sequence, logits: list[Logits]) -> None:
        """`logits` has a row for each unfinished beam."""
        old = sequence.beams
        best = sorted(self._candidates(sequence, logits), key=lambda c: -c[0])[: len(old)]
        self.inherit_caches([parent for _, parent, _, _ in best], old)
        rows = dict(zip(map(id, running(sequence)), logits, strict=True))
        sequence.beams = []
        for (_, parent, token, log_prob), place in zip(best, old, strict=True):
            tokens, log_probs = list(parent.tokens), list(parent.log_probs)
            beam = replace(parent, tokens=tokens, log_probs=log_probs, blocks=place.blocks)
            if token is not None and sequence.job.wants_logits:
                beam.logits = [*parent.logits, rows[id(parent)]]
            if token is not None:
                self.sampler.append(sequence.job, beam, token, log_prob)
            sequence.beams.append(beam)

    def inherit_caches(self, parents: list[Beam], places: list[Beam]) -> None:
        sources = [slot for beam in parents for slot in beam.slots]
        self.pool.copy_slots(sources, [slot for beam in places for slot in beam.slots])

    def _candidates(self, sequence: Sequence, logits: list[Logits]) -> list[Candidate]:
        job, width, going = sequence.job, len(sequence.beams), running(sequence)
        found: list[Candidate] = [(b.score, b, None, 0.0) for b in sequence.beams if b not in going]
        # At first all beams are the same, so only one of them offers candidates.
        for beam, row in zip(going if sequence.steps else going[:1], logits, strict=False):
            scores = log_probabilities(job, adjusted(job, row, beam.tokens, len(job.prompt)))
            for token in np.argpartition(-scores, width)[:width].tolist():
                found.append((beam.score + float(scores[token]), beam, token, float(scores[token])))
        return found


def running(sequence: Sequence) -> list[Beam]:
    return [beam for beam in sequence.beams if beam.finish is FinishReason.NOT_FINISHED]
