"""Faults of what only the PyTorch backend has: its Whisper, NGram and KV cache manager V2."""

from typing import Any

from trtllm_gate.simulator.faults.patch import Healthy, replaces
from trtllm_gate.simulator.faults.whisper import whisper_reuse_ignores_audio
from trtllm_gate.simulator.runtime.cache import Cache
from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.simulator.runtime.model import Model
from trtllm_gate.simulator.runtime.ngram import NGram
from trtllm_gate.standins.errors import check
from trtllm_gate.standins.kv.tree import Block


def llm_whisper_reuses_prompt() -> None:
    whisper_reuse_ignores_audio()


def llm_whisper_dies_with_reuse() -> None:
    @replaces(Model, "step")
    def _(healthy: Healthy, self: Model, shares: dict[Sequence, int]) -> None:
        check(not (self.encoder and self.memory.cache.settings.reuse), "bad optional access")
        healthy(self, shares)


def llm_whisper_cross_pool_short() -> None:
    """The cross-attention cache is sized by the default `max_input_len`, and the rest is cut."""

    @replaces(Model, "span")
    def _(healthy: Healthy, *args: Any) -> Any:
        span = healthy(*args)
        span.cross_length = min(span.cross_length, 1024)
        return span


def ngram_keeps_rejected_drafts() -> None:
    """Tokens after a rejected draft are computed as if it had been accepted."""
    replaces(NGram, "accepts")(lambda healthy, self, draft, token: True)


def v2_leaks_blocks() -> None:
    """A long sequence keeps its last block when it ends."""

    @replaces(Cache, "shrink")
    def _(healthy: Healthy, self: Cache, blocks: list[Block], tokens: int) -> None:
        if self.settings.v2 and tokens == 0 and len(blocks) > 6:
            blocks.pop()
        healthy(self, blocks, tokens)


def ngram_runs_past_the_end() -> None:
    """Only the last token of a step is looked at for an end."""

    @replaces(NGram, "extend")
    def _(
        healthy: Healthy, self: NGram, sequence: Sequence, logits: list[Any], hidden: Any
    ) -> None:
        for draft, row in zip([*sequence.drafts, None], logits, strict=True):
            if draft != self.sampler.extend(sequence, row):
                break
        sequence.cached = sequence.length - 1
        sequence.drafts = self.draft(sequence.beams[0].tokens)
