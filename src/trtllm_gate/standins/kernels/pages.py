"""The paged KV cache, as the attention kernel reaches it: by address and a table of pages."""

import math
from types import SimpleNamespace

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.memory import illegal_access, tensor_at
from trtllm_gate.standins.kernels.arithmetic import FP8, to_fp8

FP8_KV_CACHE = 1 << 7


class Pages:
    """The keys and values of some sequences in one layer."""

    def __init__(
        self,
        call: SimpleNamespace,
        pool: int,
        offsets: Tensor,
        layer: int,
        lengths: Tensor,
        heads_and_size: tuple[int, int],
        dtype: torch.dtype,
    ) -> None:
        """`offsets` is [sequences, keys or values, blocks]. Latent attention has no values."""
        self._call, self._size = call, call.tokens_per_block
        self._is_fp8 = bool(call.quant_mode & FP8_KV_CACHE)
        memory = tensor_at(pool, torch.uint8 if self._is_fp8 else dtype)
        self._pages = memory.view(-1, heads_and_size[0], self._size, heads_and_size[1])
        blocks = math.ceil(int(lengths.max()) / self._size)
        if blocks > offsets.shape[-1]:
            raise illegal_access("a sequence is longer than its table of blocks")
        # Beyond a sequence's end its table holds anything. Those keys are masked.
        in_use = torch.arange(blocks) * self._size < lengths[:, None, None]
        self._table = (
            torch.where(in_use, offsets[..., :blocks], 0).long() + offsets.shape[1] * layer
        )
        lowest, highest = self._table.aminmax()
        if lowest < 0 or highest >= len(self._pages):
            raise illegal_access("a block is outside the KV cache")

    def write(self, positions: Tensor, contents: Tensor) -> None:
        """`contents` is [sequences, new tokens, keys or values, heads, size]."""
        # A mask does not hide a NaN from torch as it does from the real kernel.
        contents = contents.nan_to_num()
        if self._is_fp8:
            scaled = contents.float() * _scale(self._call.kv_scale_orig_quant)
            contents = to_fp8(scaled).view(torch.uint8)
        sequences = torch.arange(len(positions))[:, None]
        pages = self._table[sequences, :, positions // self._size]
        self._pages[pages, :, positions[..., None] % self._size] = contents

    def read(self, rows: list[int] | slice, length: int) -> tuple[Tensor, ...]:
        """Keys and values, each [sequences, positions, heads, size]."""
        table = self._table[rows, :, : math.ceil(length / self._size)]
        pages = torch.unflatten(self._pages.index_select(0, table.flatten()), 0, table.shape)
        if self._is_fp8:
            pages = pages.view(FP8).float() * _scale(self._call.kv_scale_quant_orig)
        by_head = pages.transpose(2, 3).to(torch.float32, memory_format=torch.contiguous_format)
        return by_head.flatten(3, 4).transpose(2, 3).unbind(1)

    def turn_ring(self, window: int, positions: Tensor, contents: Tensor) -> tuple[Tensor, ...]:
        """Write to a cache in which each token takes the place of the one a `window` before it.

        Returns keys and values by position, which are right for all that the new tokens see.
        """
        ring = torch.stack(self.read(slice(None), window), 2)
        unrolled = ring[:, torch.arange(int(positions.max()) + 1) % window]
        unrolled[torch.arange(len(positions))[:, None], positions] = contents.nan_to_num().float()
        self.write(positions[:, -window:] % window, contents[:, -window:])
        return unrolled.unbind(2)


def _scale(given: Tensor | None) -> Tensor | float:
    return 1.0 if given is None else given
