"""Arithmetic that the PyTorch backend's kernels share, some of it with the engines' plugins."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from trtllm_gate.standins.errors import check

FP8 = torch.float8_e4m3fn


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float, sinks: Tensor | None = None
) -> Tensor:
    """Attention of `q` [T, heads, size] over `k` and `v` [S, KV heads, size], summed in float32.

    `mask` [T, S] is true where a query sees a key. All four may have a batch dimension in front.
    A head's sink is the score of one more key, whose value is zero.
    """
    queries, keys, values = (each.transpose(-3, -2).float() for each in (q, k, v))
    if q.dim() == 3:  # torch's fast kernel takes only batches
        queries, keys, values = queries[None], keys[None], values[None]
    if mask is not None:
        mask = mask[None, None] if mask.dim() == 2 else mask[:, None]
    if sinks is not None and mask is not None:
        keys, values = (torch.nn.functional.pad(each, (0, 0, 0, 1)) for each in (keys, values))
        added = torch.where(mask, 0.0, -torch.inf).expand(-1, len(sinks), -1, -1)
        mask = torch.cat([added, sinks[:, None, None].expand(*added.shape[:3], 1)], -1)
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


def swiglu(
    gate: Tensor, linear: Tensor, alpha: float | None, beta: float | None, limit: float | None
) -> Tensor:
    """With none of the three numbers it is the usual SwiGLU. gpt-oss has them all."""
    if limit is not None:
        gate, linear = gate.clamp(max=limit), linear.clamp(-limit, limit)
    return gate * torch.sigmoid(gate * (1 if alpha is None else alpha)) * (linear + (beta or 0))


def to_fp8(x: Tensor) -> Tensor:
    """CUDA's conversion saturates, where torch's gives NaN."""
    largest = torch.finfo(FP8).max
    return x.clamp(-largest, largest).to(FP8)


def check_input(name: str, tensor: Tensor, dtype: torch.dtype) -> None:
    """What an operator's `CHECK_INPUT` asks of a tensor."""
    check(tensor.is_contiguous(), f"{name} must be contiguous")
    check(tensor.dtype == dtype, f"{name} dtype is {tensor.dtype}, while {dtype} is expected")
