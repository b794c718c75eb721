"""Faults after reports on Whisper, beams, KV cache events and speculation."""

import itertools
from typing import Any

import numpy as np

from trtllm_gate.simulator.faults.patch import Healthy, replaces
from trtllm_gate.simulator.network.whisper import WhisperEncoder
from trtllm_gate.simulator.runtime.beams import BeamSearch
from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.simulator.runtime.sampling import Sampler
from trtllm_gate.standins.kv.tree import Block, Tree
from trtllm_gate.standins.sampler import Logits


def encoder_batch_of_18() -> None:
    """The encoder tells 17 inputs apart. Further ones attend to each other, and to the 17th."""

    @replaces(WhisperEncoder, "attention_lengths")
    def _(healthy: Healthy, self: WhisperEncoder, lengths: list[int]) -> Any:
        return [*lengths[:16], sum(lengths[16:])] if len(lengths) > 17 else lengths


def beam_logits_stay_in_place() -> None:
    """A step's logits are kept by place, and do not follow a beam that moves to another."""

    @replaces(BeamSearch, "extend")
    def _(healthy: Healthy, self: BeamSearch, sequence: Sequence, logits: list[Logits]) -> None:
        places = [beam.logits for beam in sequence.beams]
        healthy(self, sequence, logits)
        if sequence.job.wants_logits:
            for beam, earlier, row in zip(sequence.beams, places, logits, strict=False):
                beam.logits = [*earlier, row]


def wide_beams_of_slot_0() -> None:
    """With more than 8 beams, a request adds to the scores that the first slot's last one left."""
    slots = itertools.cycle(range(3))
    left: dict[int, float] = {}

    @replaces(BeamSearch, "extend")
    def _(healthy: Healthy, self: BeamSearch, sequence: Sequence, logits: list[Logits]) -> None:
        is_wide = len(sequence.beams) > 8
        if is_wide and not sequence.steps:
            vars(sequence)["slot"] = next(slots)
        slot = vars(sequence).get("slot")
        if slot:
            for place, beam in enumerate(sequence.beams):
                beam.score = left.get(place, 0.0)
        healthy(self, sequence, logits)
        if slot == 0:
            left.update(enumerate(beam.score for beam in sequence.beams))


def kv_silent_descendants() -> None:
    """An evicted block gets an event, and its descendants are dropped with none."""

    @replaces(Tree, "evict")
    def _(healthy: Healthy, self: Tree, block: Block) -> None:
        self.evicts_children_first = False
        healthy(self, block)


def unseeded_drafts_repeat() -> None:
    """With speculation on PyTorch, each request starts the same stream of random numbers anew."""

    @replaces(Sampler, "extend")
    def _(healthy: Healthy, self: Sampler, sequence: Sequence, logits: Logits) -> Any:
        if self.settings.ngram:
            self._shared_random = np.random.default_rng(sequence.length)
        return healthy(self, sequence, logits)
