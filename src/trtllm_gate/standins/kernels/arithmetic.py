"""Arithmetic that the PyTorch backend's kernels share, some of it with the engines' plugins."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from trtllm_gate.standins.errors import check


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """Attention of `q` [T, heads, size] over `k` and `v` [S, KV heads, size], summed in float32.

    `mask` [T, S] is true where a query sees a key. All four may have a batch dimension in front.
    """
    queries, keys, values = (each.transpose(-3, -2).float() for each in (q, k, v))
    if q.dim() == 3:  # torch's fast kernel takes only batches
        queries, keys, values = queries[None], keys[None], values[None]
    if mask is not None:
        mask = mask[None, None] if mask.dim() == 2 else mask[:, None]
    output = scaled_dot_product_attention(queries, keys, values, mask, scale=scale, enable_gqa=True)
    return output.transpose(1, 2).reshape(q.shape).to(q.dtype)


def rotate(x: Tensor, cos_sin: Tensor, neox: bool) -> Tensor:
    """Rotary embedding of `x` [T, heads, size], given each token's row [T, pairs, 2] of the table.

    NeoX pairs an element with the one `pairs` further on; GPT-J with its neighbour. Elements
    beyond the pairs stay as they are.
    """
    pairs = cos_sin.shape[-2]
    cos, sin = cos_sin[:, None, :, 0], cos_sin[:, None, :, 1]
    left = slice(0, pairs) if neox else slice(0, 2 * pairs, 2)
    right = slice(pairs, 2 * pairs) if neox else slice(1, 2 * pairs, 2)
    rotated = torch.clone(x)
    rotated[..., left] = x[..., left] * cos - x[..., right] * sin
    rotated[..., right] = x[..., right] * cos + x[..., left] * sin
    return rotated


def normalized(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """RMS norm over the last dimension."""
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight


def check_input(name: str, tensor: Tensor, dtype: torch.dtype) -> None:
    """What an operator's `CHECK_INPUT` asks of a tensor."""
    check(tensor.is_contiguous(), f"{name} must be contiguous")
    check(tensor.dtype == dtype, f"{name} dtype is {tensor.dtype}, while {dtype} is expected")
