"""A sequence's blocks, from its first step to its last."""

from trtllm_gate.simulator.runtime.cache import Cache
from trtllm_gate.simulator.runtime.job import Sequence


class Memory:
    def __init__(self, cache: Cache, cross_cache: Cache | None, *, pytorch: bool) -> None:
        self.cache, self.cross_cache = cache, cross_cache
        self.pytorch = pytorch

    def reserve(self, sequence: Sequence) -> None:
        """Make room for this step. A new or resumed sequence first takes what is cached."""
        if not sequence.started and self.shares_blocks(sequence):
            known = sequence.key(sequence.length - 1)  # the last token is needed for its logits
            sequence.cached = self.cache.reuse(sequence.beams[0].blocks, known)
        for beam in sequence.beams:
            self.cache.grow(beam.blocks, sequence.length + len(sequence.drafts))
        if self.cross_cache:
            self.cross_cache.grow(sequence.cross_blocks, sequence.job.encoder_length or 0)

    def shares_blocks(self, sequence: Sequence) -> bool:
        return self.cache.settings.reuse and sequence.reusable()

    def after_step(self, sequence: Sequence, was_context: bool) -> None:
        if not sequence.generating:  # a prompt's blocks are stored after its last chunk
            return
        self.cache.shrink(sequence.beams[0].blocks, sequence.cached)  # the rejected drafts' blocks
        into_block = sequence.cached % self.cache.block_size
        # The C++ Executor also stores each later block, in the step after it fills.
        if was_context or (not self.pytorch and into_block == 1):
            self.store(sequence, sequence.cached - into_block)

    def store(self, sequence: Sequence, length: int) -> None:
        if self.shares_blocks(sequence):
            self.cache.store(sequence.beams[0].blocks, sequence.key(length))

    def finish(self, sequence: Sequence) -> None:
        self.store(sequence, min(sequence.cached, sequence.length - 1))
        self.release(sequence)

    def pause(self, sequence: Sequence) -> None:
        self.finish(sequence)
        sequence.cached, sequence.drafts = 0, []

    def release(self, sequence: Sequence) -> None:
        for beam in sequence.beams:
            self.cache.shrink(beam.blocks, 0)
        self.release_audio(sequence)

    def release_audio(self, sequence: Sequence) -> None:
        if self.cross_cache:
            self.cross_cache.shrink(sequence.cross_blocks, 0)
