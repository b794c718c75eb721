"""Chooses the sequences of a step: first by cache blocks, then by the token budget."""

from trtllm_gate.simulator.kv.cache import Cache
from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.simulator.runtime.settings import Settings


class Scheduler:
    def __init__(self, settings: Settings, cache: Cache, cross_cache: Cache | None) -> None:
        self.settings, self.cache, self.cross_cache = settings, cache, cross_cache
        self.draft_tokens = (
            settings.ngram[0] if settings.ngram else len(settings.medusa_choices or [])
        )

    def to_pause(self, active: list[Sequence]) -> list[Sequence]:
        """The newest sequences that must give way so that the others can take their next step."""
        started = [sequence for sequence in active if sequence.started]
        paused, free = [], self.cache.free
        while len(started) > 1 and sum(map(self.blocks_wanted, started)) > free:
            paused.append(started.pop())
            free += sum(block.users == 1 for beam in paused[-1].beams for block in beam.blocks)
        return paused

    def fitting(self, active: list[Sequence]) -> list[Sequence]:
        """Those under way, then as many new ones as the blocks allow, in order of arrival."""
        chosen = [sequence for sequence in active if sequence.started]
        free = self.cache.free - sum(map(self.blocks_wanted, chosen))
        cross_free = self.cross_cache.free if self.cross_cache else 0
        for sequence in (sequence for sequence in active if not sequence.started):
            free -= self.blocks_wanted(sequence)
            cross_free -= self.cache.blocks_for(sequence.job.encoder_length or 0)
            if free < 0 or cross_free < 0:
                break
            chosen.append(sequence)
        return chosen

    def blocks_wanted(self, sequence: Sequence) -> int:
        """For the next step if it may be paused later; otherwise for all that it may generate."""
        longest = len(sequence.job.prompt) + sequence.job.max_tokens
        tokens = (sequence.length if self.settings.may_pause else longest) + self.draft_tokens
        wanted = self.cache.blocks_for(tokens)
        return sum(max(0, wanted - len(beam.blocks)) for beam in sequence.beams)

    def shares(self, sequences: list[Sequence]) -> dict[Sequence, int]:
        """How many tokens each may compute."""
        shares, budget = {}, self.settings.max_num_tokens
        for sequence in sorted(sequences, key=lambda sequence: not sequence.generating):
            wanted = sequence.length - sequence.cached + len(sequence.drafts)
            if wanted > budget and self.settings.chunked and not sequence.generating:
                wanted = budget - budget % self.cache.block_size
            if not 0 < wanted <= budget:
                break
            shares[sequence] = wanted
            budget -= wanted
        return shares
