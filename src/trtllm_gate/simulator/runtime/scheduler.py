"""Chooses the sequences of a step: first by cache blocks, then by the token budget."""

from trtllm_gate.simulator.runtime.cache import Cache
from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.simulator.runtime.settings import Settings
from trtllm_gate.standins.kv import policies
from trtllm_gate.standins.kv.tree import Block


class Scheduler:
    def __init__(self, settings: Settings, cache: Cache, cross_cache: Cache | None) -> None:
        self.settings, self.cache, self.cross_cache = settings, cache, cross_cache
        self.draft_tokens = (
            settings.ngram[0] if settings.ngram else len(settings.medusa_choices or [])
        )

    def to_pause(self, active: list[Sequence]) -> list[Sequence]:
        """The newest sequences that must give way so that the others can take their next step."""
        started = [sequence for sequence in active if sequence.started]
        return policies.newest_to_pause(started, self.cache.free, self.blocks_wanted, _blocks)

    def fitting(self, active: list[Sequence]) -> list[Sequence]:
        """Those under way, then as many new ones as the blocks allow, in order of arrival."""
        started = [sequence for sequence in active if sequence.started]
        waiting = [sequence for sequence in active if not sequence.started]
        free = self.cache.free - sum(map(self.blocks_wanted, started))
        cross_free = self.cross_cache.free if self.cross_cache else 0
        waiting = policies.first_that_fit(waiting, free, self.blocks_wanted)
        return started + policies.first_that_fit(waiting, cross_free, self._cross_blocks_wanted)

    def blocks_wanted(self, sequence: Sequence) -> int:
        """For the next step if it may be paused later; otherwise for all that it may generate."""
        longest = len(sequence.job.prompt) + sequence.job.max_tokens
        tokens = (sequence.length if self.settings.may_pause else longest) + self.draft_tokens
        wanted = self.cache.blocks_for(tokens)
        return sum(max(0, wanted - len(beam.blocks)) for beam in sequence.beams)

    def shares(self, sequences: list[Sequence]) -> dict[Sequence, int]:
        """How many tokens each may compute."""
        in_order = sorted(sequences, key=lambda sequence: not sequence.generating)
        budget = self.settings.max_num_tokens
        return policies.token_shares(in_order, budget, _tokens_wanted, self._chunk_unit)

    def _cross_blocks_wanted(self, sequence: Sequence) -> int:
        return self.cache.blocks_for(sequence.job.encoder_length or 0)

    def _chunk_unit(self, sequence: Sequence) -> int | None:
        return self.cache.block_size if self.settings.chunked and not sequence.generating else None


def _blocks(sequence: Sequence) -> list[Block]:
    return [block for beam in sequence.beams for block in beam.blocks]


def _tokens_wanted(sequence: Sequence) -> int:
    return sequence.length - sequence.cached + len(sequence.drafts)
