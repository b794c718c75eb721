"""FlashInfer's sampling kernels, and the mask of guided decoding. Each row is one request."""

import math
from typing import Any

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import NoStandIn, check, refusal

Generator = torch.Generator | None


@kernel
def softmax(
    logits: Tensor, temperature: Tensor | float | None = None, enable_pdl: bool | None = None
) -> Tensor:
    return (logits.float() / _column(1.0 if temperature is None else temperature)).softmax(-1)


@kernel
def top_k_mask_logits(logits: Tensor, top_k: Tensor | int) -> Tensor:
    return logits.float().masked_fill(logits < _kth_largest(logits, top_k), -math.inf)


@kernel
def top_p_renorm_probs(probs: Tensor, top_p: Tensor | float) -> Tensor:
    """Keep the fewest of the likeliest tokens that together reach `top_p`."""
    ordered = probs.sort(-1, descending=True).values
    needed = (ordered.cumsum(-1) < _column(top_p)).sum(-1) + 1
    kept = probs.masked_fill(probs < _kth_largest(probs, needed), 0)
    return kept / kept.sum(-1, keepdim=True)


@kernel
def sampling_from_probs(
    probs: Tensor,
    deterministic: bool = True,
    generator: Generator = None,
    check_nan: bool = False,
    seed: int | Tensor | None = None,
    offset: int | Tensor | None = None,
) -> Tensor:
    """A `seed` and an `offset` take the generator's place: the same two give the same numbers."""
    if seed is not None:
        generator = torch.Generator().manual_seed(hash((int(seed), int(offset or 0))) % 2**32)
    if check_nan and probs.isnan().any():
        raise refusal(ValueError("Input probs contains NaN."))
    # The winner of a race of exponential clocks. Unlike multinomial, it survives a row of NaN.
    clocks = torch.empty_like(probs).exponential_(generator=generator)
    return (probs / clocks).argmax(-1).int()


@kernel
def top_k_sampling_from_probs(probs: Tensor, top_k: Tensor | int, **options: Any) -> Tensor:
    kept = probs.masked_fill(probs < _kth_largest(probs, top_k), 0)
    return sampling_from_probs(kept, **options)


@kernel
def top_p_sampling_from_probs(probs: Tensor, top_p: Tensor | float, **options: Any) -> Tensor:
    return sampling_from_probs(top_p_renorm_probs(probs, top_p), **options)


@kernel
def top_k_top_p_sampling_from_logits(
    logits: Tensor,
    top_k: Tensor | int,
    top_p: Tensor | float,
    filter_apply_order: str = "top_k_first",
    **options: Any,
) -> Tensor:
    if filter_apply_order != "top_k_first":
        raise NoStandIn(f"FlashInfer's {filter_apply_order} order of filters")
    probs = softmax(top_k_mask_logits(logits, top_k))
    return top_p_sampling_from_probs(probs, top_p, **options)


@kernel
@torch.inference_mode()  # the logits were made in that mode, and the caller may have left it
def logits_bitmask(
    logits: Tensor | list[Tensor],
    bitmask: Tensor | list[Tensor],
    token_mask: Tensor | None = None,
    d2t: Tensor | None = None,
) -> None:
    """Forbid each token whose bit is 0, in the rows that `token_mask` selects.

    `d2t` holds the distance from each of a draft model's tokens to the same token in the mask.
    """
    check(len(logits) == len(bitmask), "bitmask must have the same batch size as logits.")
    for index, (row, bits) in enumerate(zip(logits, bitmask, strict=True)):
        if token_mask is None or token_mask[index]:
            tokens = torch.arange(len(row)) if d2t is None else torch.arange(len(row)) + d2t
            allowed = (bits[tokens // 32] >> (tokens % 32)) & 1
            row.masked_fill_(allowed == 0, -math.inf)


def _column(values: Tensor | float) -> Tensor:
    return torch.as_tensor(values).reshape(-1, 1)


def _kth_largest(rows: Tensor, k: Tensor | int) -> Tensor:
    ranks = (_column(k).long().clamp(1, rows.shape[-1]) - 1).expand(len(rows), 1)
    return rows.topk(int(ranks.max()) + 1).values.gather(-1, ranks)
