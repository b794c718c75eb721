"""The attention operator's work for latent attention, MLA, as in DeepSeek.

A prompt attends over whole keys and values, which the release's Python has expanded from the cache.
A generated token attends over the cache's compressed entries themselves.
"""

import math
from types import SimpleNamespace

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.kernels import latent_cache
from trtllm_gate.standins.kernels.arithmetic import attend
from trtllm_gate.standins.kernels.latent_cache import RANK, ROPE, spans

CONTEXT_ONLY, GENERATION_ONLY = 1, 2
CAUSAL_MASK = 1
SKIP, MERGE, COPY = range(3)


def launch(call: SimpleNamespace, contexts: int) -> None:
    if call.beam_width > 1 or call.attention_input_type not in (CONTEXT_ONLY, GENERATION_ONLY):
        raise NoStandIn("latent attention with beams, or over prompts and generation at once")
    if call.attention_input_type == CONTEXT_ONLY:
        _attend_prompts(call, call.host_context_lengths[:contexts].tolist())
    else:
        _attend_generated(call, slice(contexts, len(call.host_request_types)))


def _scale(call: SimpleNamespace) -> float:
    return float(1 / (call.q_scaling * math.sqrt(call.qk_nope_head_dim + ROPE)))


@kernel
def _attend_generated(call: SimpleNamespace, rows: slice) -> None:
    # A release that passes these sums has cached the new tokens with `mla_rope_generation`.
    if call.cu_q_seqlens is None:
        latent_cache.append_generated(call, rows)
    lengths = call.sequence_length[rows].long()
    check(len(call.q) % len(lengths) == 0, "seq_len should be same for all generation requests")
    queries = call.q.view(len(lengths), -1, call.num_heads, RANK + ROPE)
    cache = latent_cache.pages_of(call, rows, lengths, call.q.dtype, call.block_ids_per_seq)
    (entries,) = cache.read(slice(None), int(lengths.max()))
    positions = lengths[:, None] + torch.arange(-queries.shape[1], 0)
    mask = torch.arange(entries.shape[1]) <= positions[..., None]
    # All heads share the entries, so they can pass for more queries of one head.
    mask = mask.repeat_interleave(call.num_heads, 1)
    mixed = attend(queries.flatten(1, 2)[:, :, None], entries, entries, mask, _scale(call))
    call.output.copy_(mixed[..., :RANK].reshape(call.output.shape))


@kernel
def _attend_prompts(call: SimpleNamespace, counts: list[int]) -> None:
    heads, size = call.num_heads, call.qk_nope_head_dim + ROPE
    lengths = call.sequence_length[: len(counts)].long()
    q, k, v = call.q, call.k, call.v
    if q.shape[1] > heads * size:
        q, k, v = q.split([heads * size, heads * size, heads * call.v_head_dim], 1)
    own_tokens = spans(torch.tensor([0, *counts]).cumsum(0), len(counts))
    seen_tokens = spans(torch.tensor([0, *lengths]).cumsum(0), len(counts))
    for row, (own, seen) in enumerate(zip(own_tokens, seen_tokens, strict=True)):
        if not (length := int(lengths[row])):
            continue
        if k is None:
            paged = call.mla_context_paged_kv[row].transpose(2, 3).flatten(1, 2)[:, :length]
            keys, values = paged[0], paged[1, ..., : call.v_head_dim]
        else:
            keys, values = (each[seen].unflatten(1, (heads, -1)).clone() for each in (k, v))
        queries = q[own].unflatten(1, (heads, size)).clone()
        if call.latent_cache is not None:
            one = slice(row, row + 1)
            q_pe = queries[..., -ROPE:]
            keys[..., -ROPE:] = latent_cache.append(call, one, lengths[one], own, q_pe)
        _attend_prompt(call, own, queries, keys, values)


def _attend_prompt(call: SimpleNamespace, own: slice, q: Tensor, k: Tensor, v: Tensor) -> None:
    scores = torch.einsum("thd,shd->ths", q.float(), k.float()) * _scale(call)
    if call.mask_type == CAUSAL_MASK:
        later = torch.arange(len(k)) > torch.arange(len(k) - len(q), len(k))[:, None, None]
        scores = scores.masked_fill(later, -torch.inf)
    call.output[own] = torch.einsum("ths,shd->thd", scores.softmax(-1), v.float()).flatten(1)
    if call.softmax_stats_tensor is not None:
        most = scores.amax(-1, keepdim=True)
        total = (scores - most).exp().sum(-1, keepdim=True)
        call.softmax_stats_tensor[own] = torch.cat([most, total], -1)


@kernel
def merge_chunked_attention_for_mla(
    merged: Tensor,
    part: Tensor,
    merged_stats: Tensor,
    part_stats: Tensor,
    contexts: int,
    ends: Tensor,
    most_tokens: int,
    operations: Tensor,
    heads: int,
    size: int,
) -> None:
    """Add attention over further keys. The statistics are each softmax's maximum and sum."""
    for own, operation in zip(spans(ends, contexts), operations.tolist(), strict=False):
        if operation == COPY:
            merged[own], merged_stats[own] = part[own], part_stats[own]
        elif operation != SKIP:
            maxima, sums = torch.stack([merged_stats[own], part_stats[own]]).unbind(-1)
            sums = sums * (maxima - maxima.amax(0)).exp()
            both = torch.stack([merged[own], part[own]]).view(2, -1, heads, size).float()
            merged[own] = (both * (sums / sums.sum(0))[..., None]).sum(0).flatten(1)
            merged_stats[own] = torch.stack([maxima.amax(0), sums.sum(0)], -1)
