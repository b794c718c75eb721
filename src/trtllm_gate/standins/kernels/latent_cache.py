"""The operators that write and read the cache of latent attention, MLA (mlaPreprocessOp.cpp).

A token's entry is its compressed keys and values, and then the rotated part of its key.
"""

import itertools
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.cuda.memory import illegal_access
from trtllm_gate.standins.errors import NoStandIn, check, entry_point
from trtllm_gate.standins.kernels.arithmetic import rotate
from trtllm_gate.standins.kernels.pages import Pages

RANK, ROPE = 512, 64

_POOL = """
    host_kv_cache_pool_pointers host_kv_cache_pool_mapping kv_scale_orig_quant kv_scale_quant_orig
"""
_LAST = "attention_window_size sink_token_length beam_width quant_mode"
# Where an operator has several forms, they differ in the number of their arguments.
_OFFSETS = ("kv_cache_block_offsets", "kv_cache_block_offsets host_kv_cache_block_offsets")
_SIZES = "layer_idx kv_lora_rank qk_rope_head_dim tokens_per_block"
_APPEND = [
    f"""q latent_cache contexts cached_ends ends most_new rotary_cos_sin num_heads qk_nope_head_dim
    qk_rope_head_dim kv_lora_rank {offsets} {_POOL} layer_idx tokens_per_block {_LAST}"""
    for offsets in _OFFSETS
]
_LOAD = [f"dtype contexts tokens most ends {each} {_POOL} {_SIZES} {_LAST}" for each in _OFFSETS]
_CHUNK_AT_STARTS = f"dtype contexts tokens ends starts {_OFFSETS[0]} {_POOL} {_SIZES} most {_LAST}"
_NUMBERED_CHUNK = f"dtype contexts tokens ends {_OFFSETS[0]} {_POOL} {_SIZES} most number {_LAST}"
_GENERATION = f"""
    q q_pe latent_cache rotary_cos_sin cu_q_seqlens cu_kv_seqlens counter bmm1_scale bmm2_scale
    quant_q sequence_length host_lengths host_context_lengths contexts {_OFFSETS[0]} {_POOL}
    out_scale block_ids_per_seq helix predicted_tokens_per_seq layer_idx num_heads num_kv_heads
    head_size tokens_per_block {_LAST} q_scaling q_lora_rank kv_lora_rank qk_nope_head_dim
    qk_rope_head_dim v_head_dim
"""


def _named(operator: str, args: tuple[Any, ...], *forms: str) -> SimpleNamespace:
    for names in map(str.split, forms):
        if len(names) == len(args):
            return SimpleNamespace(**dict(zip(names, args, strict=True)))
    raise NoStandIn(f"{operator} with {len(args)} arguments")


def pages_of(
    call: SimpleNamespace, rows: slice, lengths: Tensor, dtype: Any, blocks: Tensor | None = None
) -> Pages:
    """Those sequences' entries. FlashMLA is given their `blocks` in place of the usual table."""
    is_usual = (call.kv_lora_rank, call.qk_rope_head_dim) == (RANK, ROPE)
    check(is_usual, "MLA only support fixed kv_lora_rank(512) and fixed qk_rope_head_dim(64)")
    mapping = call.host_kv_cache_pool_mapping.tolist()
    pool_index, layer = mapping[call.layer_idx]
    pool = call.host_kv_cache_pool_pointers.tolist()[pool_index][0]
    offsets = call.kv_cache_block_offsets[pool_index, rows, :1]
    if blocks is not None:
        offsets = blocks[: len(lengths), None] * len(mapping)
    return Pages(call, pool, offsets, layer, lengths, (1, RANK + ROPE), dtype)


def rotated(call: SimpleNamespace, heads: Tensor, positions: Tensor) -> Tensor:
    """`heads` [T, heads, 64]. A row of this table has every pair twice."""
    table = call.rotary_cos_sin.view(-1, ROPE, 2)[:, : ROPE // 2]
    if positions.max() >= len(table):
        raise illegal_access("a position is beyond the rotary table")
    return rotate(heads, table[positions.flatten()], neox=False)


def append(
    call: SimpleNamespace, rows: slice, lengths: Tensor, tokens: slice, q_pe: Tensor
) -> Tensor:
    """Cache the newest tokens of those sequences, and rotate `q_pe`. Returns the rotated keys."""
    entries = call.latent_cache[tokens].clone()[:, None]
    positions = lengths[:, None] + torch.arange(-len(entries) // len(lengths), 0)
    q_pe.copy_(rotated(call, q_pe, positions))
    entries[..., RANK:] = rotated(call, entries[..., RANK:], positions)
    cache = pages_of(call, rows, lengths, entries.dtype)
    cache.write(positions, torch.unflatten(entries[:, None], 0, positions.shape))
    turned: Tensor = entries[..., RANK:]
    return turned


def append_generated(call: SimpleNamespace, rows: slice) -> None:
    q_pe = call.q.view(len(call.q), call.num_heads, -1)[..., RANK:]
    q_pe.copy_(call.q_pe)
    append(call, rows, call.sequence_length[rows].long(), slice(None), q_pe)


def spans(ends: Tensor, count: int) -> Iterator[slice]:
    """Each sequence's tokens in a packed tensor, given the running sum of their numbers."""
    return (slice(*pair) for pair in itertools.pairwise(ends[: count + 1].tolist()))


@kernel
def mla_rope_generation(*args: Any) -> None:
    call = _named("mla_rope_generation", args, _GENERATION)
    append_generated(call, slice(call.contexts, len(call.host_context_lengths)))


@kernel
def mla_rope_append_paged_kv_assign_q(*args: Any) -> None:
    """Both `q` and the keys in `latent_cache` are rotated in place."""
    call = _named("mla_rope_append_paged_kv_assign_q", args, *_APPEND)
    q_pe = call.q.view(len(call.q), call.num_heads, -1)[..., call.qk_nope_head_dim :]
    lengths = call.ends[: call.contexts + 1].diff()
    for row, new in enumerate(spans(call.ends - call.cached_ends, call.contexts)):
        keys = append(call, slice(row, row + 1), lengths[row : row + 1], new, q_pe[new])
        call.latent_cache[new, RANK:] = keys[:, 0]


@entry_point
def load_paged_kv_cache_for_mla(*args: Any) -> tuple[Tensor, Tensor]:
    call = _named("load_paged_kv_cache_for_mla", args, *_LOAD)
    return _load(call, [0] * call.contexts)


@entry_point
def load_chunked_kv_cache_for_mla(*args: Any) -> tuple[Tensor, Tensor]:
    """The two forms have as many arguments, but only the table of blocks has four dimensions."""
    if args[4].dim() == 1:
        call = _named("load_chunked_kv_cache_for_mla", args, _CHUNK_AT_STARTS)
        return _load(call, call.starts.tolist())
    call = _named("load_chunked_kv_cache_for_mla", args, _NUMBERED_CHUNK)
    return _load(call, [call.number * call.most] * call.contexts)


def _load(call: SimpleNamespace, starts: list[int]) -> tuple[Tensor, Tensor]:
    entries = torch.empty(int(call.tokens), RANK + ROPE, dtype=call.dtype)
    for row, span in enumerate(spans(call.ends, call.contexts)):
        if span.stop > span.start:
            end = starts[row] + span.stop - span.start
            cache = pages_of(call, slice(row, row + 1), torch.tensor([end]), call.dtype)
            entries[span] = cache.read(slice(None), end)[0][0, starts[row] : end, 0]
    return entries[:, :RANK].contiguous(), entries[:, RANK:].contiguous()


@entry_point
def set_paged_kv_cache_for_mla(
    output: Tensor, k: Tensor, v: Tensor, k_pe: Tensor, contexts: int, ends: Tensor, *sizes: int
) -> Tensor:
    """Lay whole keys and values out in `output`: [sequences, 2, blocks, heads, tokens, size]."""
    k = torch.cat([k, k_pe.view(-1, 1, ROPE).expand(-1, k.shape[1], -1)], -1)
    block = output.shape[4]
    for row, span in enumerate(spans(ends, contexts)):
        at = torch.arange(span.stop - span.start)
        output[row, 0][at // block, :, at % block] = k[span]
        output[row, 1][at // block, :, at % block, : v.shape[2]] = v[span]
    return torch.arange(math.prod(output.shape[:3]), dtype=torch.int32).view(output.shape[:3])


@entry_point
def set_chunked_kv_cache_for_mla(
    output: Tensor, kv: Tensor, k_pe: Tensor, contexts: int, ends: Tensor, heads: int, *sizes: int
) -> Tensor:
    k, v = kv.view(len(kv), 2, heads, -1).unbind(1)
    return set_paged_kv_cache_for_mla(output, k, v, k_pe, contexts, ends)
