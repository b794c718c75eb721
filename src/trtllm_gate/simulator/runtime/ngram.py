"""NGram speculation: the draft is what followed the latest tokens the first time they were seen."""

import torch
from torch import Tensor

from trtllm_gate.simulator.network.attention import StepTokens
from trtllm_gate.simulator.network.engine import DEVICE
from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.simulator.runtime.sampling import Sampler
from trtllm_gate.standins.sampler import Logits


class NGram:
    """What it has seen is shared between requests."""

    def __init__(self, draft_length: int, match_length: int, sampler: Sampler) -> None:
        self.draft_length, self.match_length, self.sampler = draft_length, match_length, sampler
        self.seen: dict[tuple[int, ...], list[int]] = {}

    def add_drafts(self, span: StepTokens, drafts: list[int]) -> None:
        span.tokens = span.tokens + drafts
        span.positions = list(range(span.start, span.start + len(span.tokens)))
        span.tree = torch.ones(2 * [len(span.tokens)], dtype=torch.bool, device=DEVICE).tril()

    def extend(self, sequence: Sequence, logits: list[Logits], hidden: Tensor) -> None:
        for draft, row in zip([*sequence.drafts, None], logits, strict=True):
            if not self.accepts(draft, self.sampler.extend(sequence, row)) or sequence.finished:
                break
        sequence.cached = sequence.length - 1
        sequence.drafts = self.draft(sequence.beams[0].tokens)

    def accepts(self, draft: int | None, token: int) -> bool:
        return draft == token

    def draft(self, tokens: list[int]) -> list[int]:
        sizes = range(self.match_length, 0, -1)
        for size in sizes:
            for end in range(size, len(tokens) - self.draft_length + 1):
                following = tokens[end : end + self.draft_length]
                self.seen.setdefault(tuple(tokens[end - size : end]), following)
        return next(filter(None, (self.seen.get(tuple(tokens[-size:])) for size in sizes)), [])
