"""The kernel that norms queries and keys and then rotates them (fusedQKNormRopeKernel.cu)."""

from typing import Any

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.kernels.arithmetic import check_input, normalized, rotate

_PLAIN_ARGUMENTS, _ARGUMENTS_WITH_YARN = 6, 12


@kernel
def fused_qk_norm_rope(
    qkv: Tensor, q_heads: int, k_heads: int, v_heads: int, size: int, *rest: Any
) -> None:
    """In place. The operator later gained partial rotation, YaRN, and heads of size 256."""
    sizes: tuple[int, ...] = (64, 128, 256)
    if len(rest) == _PLAIN_ARGUMENTS:
        rest, sizes = (size, *rest, 1.0, 0.0, 0.0, 1.0, True), (64, 128)
    elif len(rest) != _ARGUMENTS_WITH_YARN:
        raise NoStandIn(f"fused_qk_norm_rope with {5 + len(rest)} arguments")
    rotated, eps, q_weight, k_weight, base, is_neox, positions = rest[:7]
    factor, low, high, attention_factor, norms = rest[7:]
    for name, tensor in {"qkv": qkv, "q_weight": q_weight, "k_weight": k_weight}.items():
        check_input(name, tensor, torch.bfloat16)
    check_input("position_ids", positions, torch.int32)
    check(q_weight.shape == k_weight.shape == (size,), "weights size must match head dimension")
    check(positions.shape == qkv.shape[:1], "Number of tokens in position_ids must match QKV")
    check(qkv.shape[1:] == ((q_heads + k_heads + v_heads) * size,), "QKV tensor size must match")
    check(factor != 1 or attention_factor == 1, "attention_factor == 1.0f")
    check(rotated % 2 == 0, "rotary_dim must be even")
    check(not is_neox or rotated * 16 % size == 0, f"Unsupported rotary dimension: {rotated}")
    check(size in sizes, f"Unsupported head dimension for fusedQKNormRope: {size}")

    stored = qkv.view(len(qkv), -1, size)[:, : q_heads + k_heads]
    heads = stored.float()
    if norms:
        weights = torch.cat([q_weight.expand(q_heads, -1), k_weight.expand(k_heads, -1)])
        heads = normalized(heads, weights, eps)
    pairs = torch.arange(rotated // 2)
    slowed = ((pairs - low) / (high - low or 0.001)).clamp(0, 1)
    angles = positions[:, None] * base ** (-2 * pairs / rotated) * (1 - slowed + slowed / factor)
    cos_sin = torch.stack([angles.cos(), angles.sin()], -1) * attention_factor
    stored.copy_(rotate(heads, cos_sin, is_neox))
