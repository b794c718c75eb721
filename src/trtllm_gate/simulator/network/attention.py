"""Attention of a step's new tokens over the paged cache."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from trtllm_gate.simulator.network.engine import DEVICE
from trtllm_gate.simulator.network.pool import Pool


@dataclass
class StepTokens:
    """What one sequence computes in a step."""

    tokens: list[int]
    start: int  # how many positions are cached already
    slots: list[int]
    positions: list[int]
    tree: Tensor | None = None  # for drafts: which of `tokens` each one sees; otherwise causal
    table: Tensor | None = None
    cross_slots: tuple[int, ...] = ()
    cross_length: int = 0


def ints(values: list[int] | list[list[int]]) -> Tensor:
    return torch.tensor(values, device=DEVICE, dtype=torch.long)


class PagedAttention:
    """Prepared once a step. Spans with the same number of tokens are computed together."""

    def __init__(self, pool: Pool, spans: list[StepTokens], *, cross: bool = False) -> None:
        self._pool, self._cross = pool, cross
        groups: dict[tuple[int, bool], list[tuple[int, StepTokens]]] = defaultdict(list)
        offset = 0
        for span in spans:
            groups[len(span.tokens), span.tree is None].append((offset, span))
            offset += len(span.tokens)
        self._groups = [self._prepare(group) for group in groups.values()]

    def __call__(self, layer: int, queries: Tensor) -> Tensor:
        output = torch.empty_like(queries)
        for tokens, slots, mask in self._groups:
            keys, values = self._pool.read(layer, slots)
            if (share := queries.shape[1] // keys.shape[1]) > 1:
                keys, values = (half.repeat_interleave(share, 1) for half in (keys, values))
            asking = queries[tokens].transpose(1, 2)
            attended = scaled_dot_product_attention(asking, keys, values, mask)
            output[tokens] = attended.transpose(1, 2)
        return output.flatten(1)

    def _prepare(self, group: list[tuple[int, StepTokens]]) -> tuple[Tensor, Tensor, Tensor]:
        offsets, spans = [offset for offset, _ in group], [span for _, span in group]
        steps = torch.arange(len(spans[0].tokens), device=DEVICE)
        slots = [list(span.cross_slots) if self._cross else span.slots for span in spans]
        width = max(map(len, slots))
        padded = ints([row + row[:1] * (width - len(row)) for row in slots])
        mask = self._mask(spans, steps, torch.arange(width * self._pool.block_size, device=DEVICE))
        return ints(offsets)[:, None] + steps, padded, mask[:, None].contiguous()

    def _mask(self, spans: list[StepTokens], steps: Tensor, columns: Tensor) -> Tensor:
        if self._cross:
            lengths = ints([span.cross_length for span in spans])
            return (columns < lengths[:, None, None]).expand(-1, len(steps), -1)
        mask = columns <= (ints([span.start for span in spans])[:, None] + steps)[..., None]
        for row, span in enumerate(spans):
            if span.tree is not None:
                mask[row, :, span.start : span.start + len(steps)] = span.tree
        return mask


class SelfAttention(PagedAttention):
    def __init__(self, pool: Pool, spans: list[StepTokens]) -> None:
        super().__init__(pool, spans)
        rows = (pool.rows(s.slots, s.start, s.start + len(s.tokens)) for s in spans)
        self._new_rows = ints([row for span_rows in rows for row in span_rows])

    def attend(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        self._pool.write(layer, self._new_rows, keys, values)
        return self(layer, queries)
