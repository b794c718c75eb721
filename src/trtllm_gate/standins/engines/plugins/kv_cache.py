"""Keys and values in the memory that the Python runtime allocated, and its operator on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.memory import illegal_access, tensor_at
from trtllm_gate.standins.errors import NoStandIn, entry_point


@dataclass
class LayerCache:
    """One layer's blocks [blocks, heads, tokens, size], and which of them each sequence has."""

    blocks: Tensor
    tables: Tensor  # [sequences, 2, blocks], for the keys and for the values

    @classmethod
    def paged(
        cls, pool: int, layer: int, tables: Tensor, dtype: torch.dtype, block: Sequence[int]
    ) -> "LayerCache":
        """In a pool, a key block and a value block of each layer follow one another."""
        memory, size = tensor_at(pool, dtype), torch.Size(block).numel()
        blocks = memory[: len(memory) // size * size].view(-1, *block)
        return cls(blocks[2 * layer :], tables.long())

    @classmethod
    def continuous(cls, cache: Tensor) -> "LayerCache":
        """[sequences, 2, heads, tokens, size] is a pool in which a block holds a whole sequence."""
        return cls(cache.flatten(0, 1), torch.arange(2 * len(cache)).view(-1, 2, 1))

    def write(self, sequence: int, start: int, keys_and_values: Tensor) -> None:
        """They are [2, tokens, heads, size]."""
        end = start + keys_and_values.shape[1]
        positions, per_block = torch.arange(start, end), self.blocks.shape[2]
        blocks = self._blocks_of(sequence, end)[:, positions // per_block]
        self.blocks[blocks, :, positions % per_block] = keys_and_values

    def read(self, sequence: int, length: int) -> Tensor:
        held = self.blocks[self._blocks_of(sequence, length)]
        return held.transpose(2, 3).flatten(1, 2)[:, :length]

    def _blocks_of(self, sequence: int, length: int) -> Tensor:
        count = -(-length // self.blocks.shape[2])
        blocks = self.tables[sequence, :, :count]
        if count > self.tables.shape[2] or (count and blocks.max() >= len(self.blocks)):
            raise illegal_access(f"the KV cache has no room for {length} tokens")
        return blocks


@entry_point
def update_kv_cache_draft_token_location(
    offsets: Tensor,
    accepted: Tensor,
    lengths: Tensor,
    paged: bool,
    layers: int,
    heads: int,
    head_bytes: int,
    drafts: int,
    window: int,
    drafts_of_each: Tensor | None,
    caches: Sequence[Tensor],
    pools: Tensor,
    tables: Tensor,
    blocks_per_sequence: int,
    tokens_per_block: int,
    stream: int | None,
) -> None:
    """Moves each sequence's accepted drafts to the front of the `drafts` places that end it."""
    if drafts_of_each is not None:
        raise NoStandIn("update_kv_cache_draft_token_location with drafts of varied lengths")
    bounds = offsets.tolist()
    for layer in range(layers):
        if paged:
            block = (heads, tokens_per_block, head_bytes)
            pool, by_sequence = int(pools.flatten()[0]), tables.reshape(-1, 2, blocks_per_sequence)
            cache = LayerCache.paged(pool, layer, by_sequence, torch.uint8, block)
        else:
            cache = LayerCache.continuous(caches[layer])
        for sequence, length in enumerate(lengths.tolist()):
            kept = accepted[bounds[sequence] : bounds[sequence + 1]].long()
            first = length - drafts
            cache.write(sequence, first, cache.read(sequence, length)[:, first + kept])
