"""The kernels of a model's other layers, from FlashInfer and Triton. Each sums in float32."""

from typing import Any

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import refusal
from trtllm_gate.standins.kernels.arithmetic import normalized, rotate, to_fp8


@kernel
def rmsnorm(input: Tensor, weight: Tensor, eps: float = 1e-6, *, enable_pdl: Any = None) -> Tensor:
    _check_16_bits(input)
    return normalized(input.float(), weight, eps).to(input.dtype)


@kernel
def fused_add_rmsnorm(
    input: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6, *, enable_pdl: Any = None
) -> None:
    """`residual` becomes the sum of the two, and `input` its norm."""
    _check_16_bits(input)
    total = input.float() + residual
    residual.copy_(total)
    input.copy_(normalized(total, weight, eps))


@kernel
def silu_and_mul(input: Tensor, *, enable_pdl: Any = None) -> Tensor:
    gate, up = input.float().chunk(2, -1)
    return (torch.nn.functional.silu(gate) * up).to(input.dtype)


@kernel
def silu_and_mul_kernel(
    *, o_ptr: Tensor, o_scale_ptr: Tensor, x_ptr: Tensor, HAS_O_SCALE: bool, **sizes: Any
) -> None:
    result = silu_and_mul(x_ptr.float())
    o_ptr.copy_(to_fp8(result / o_scale_ptr) if HAS_O_SCALE else result)


@kernel
def apply_rope_with_cos_sin_cache_inplace(
    positions: Tensor, query: Tensor, key: Tensor, size: int, cache: Tensor, is_neox: bool = True
) -> None:
    """A row of `cache` has a position's cosines, and then its sines."""
    if cache.dtype != torch.float32:
        raise refusal(ValueError("cos_sin_cache should be float32"))
    cos_sin = torch.stack(cache[positions.long()].chunk(2, -1), -1)
    for each in (query, key):
        heads = each.view(len(each), -1, size)
        heads.copy_(rotate(heads, cos_sin, is_neox))


@kernel
def argmax(x: Tensor) -> Tensor:
    """For each row, its largest value and that value's index, both of the row's type."""
    values, indices = x.max(-1)
    return torch.stack([values, indices.to(x.dtype)], -1)


def _check_16_bits(x: Tensor) -> None:
    if x.dtype not in (torch.float16, torch.bfloat16):
        raise refusal(RuntimeError(f"RMSNorm failed to dispatch data type {x.dtype}"))
