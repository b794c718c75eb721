"""Attention masks as bits: 32 columns to a word, the first in the lowest bit."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from trtllm_gate.standins.errors import entry_point, refusal

# The real kernel orders the bits in its own way. Only the shape reaches an engine's profile.
_ROWS, _COLUMNS = 128, 256
_BITS = torch.arange(32, dtype=torch.int32)


def unpack(words: Tensor, columns: int) -> Tensor:
    return (words[..., None] >> _BITS & 1).flatten(-2)[..., :columns].bool()


def first_rows(lengths: Sequence[int]) -> list[int]:
    """Where each sequence starts in a packed mask, and lastly where the mask ends."""
    return [0, *itertools.accumulate(_round_up(length, _ROWS) for length in lengths)]


@entry_point
def pack_fmha_mask_by_input(
    mask: Tensor, query_lengths: Tensor, key_lengths: Tensor, visible: float
) -> Tensor:
    """`mask` is [tokens, keys] or [batch, longest, keys]."""
    if mask.numel() == 0 or query_lengths.numel() == 0:
        raise refusal(RuntimeError("input should not be empty tensor"))
    lengths = query_lengths.tolist()
    starts = first_rows(lengths)
    bits = torch.zeros(starts[-1], _round_up(mask.shape[-1], _COLUMNS), dtype=torch.int32)
    token = 0
    for sequence, (length, keys) in enumerate(zip(lengths, key_lengths.tolist(), strict=True)):
        rows = mask[sequence, :length] if mask.dim() == 3 else mask[token : token + length]
        seen = rows[:, :keys] == visible
        bits[starts[sequence] : starts[sequence] + length, : seen.shape[1]] = seen
        token += length
    return (bits.view(len(bits), -1, 32) << _BITS).sum(-1, dtype=torch.int32)


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
