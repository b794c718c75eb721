"""Matrix products that the release launches itself, and FP8's. Each sums in float32."""

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.kernels.arithmetic import FP8, check_input, to_fp8


@kernel
def cublas_mm(
    mat_a: Tensor, mat_b: Tensor, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    _check_layout(mat_a, mat_b)
    product = mat_a.float() @ mat_b.float()
    return (product if bias is None else product + bias).to(out_dtype or mat_a.dtype)


@kernel
def deepseek_gemm(
    mat_a: Tensor, mat_b: Tensor, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    """DeepSeek's router and first projection. At any other width than its own, they are cuBLAS."""
    check(bias is None, "bias is not support yet")
    return cublas_mm(mat_a, mat_b, None, out_dtype)


@kernel
def tinygemm2(input: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    for name, tensor in {"input": input, "weight": weight, "bias": bias}.items():
        check_input(name, tensor, torch.bfloat16)
    check(weight.shape[:1] == bias.shape, "weight.size(0) must match bias.size(0)")
    return cublas_mm(input, weight.T, bias, None)


@kernel
def cublas_scaled_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
) -> Tensor:
    _check_layout(mat_a, mat_b)
    check(mat_a.dtype == mat_b.dtype == FP8, "mat_a and mat_b must be torch::kFloat8_e4m3fn")
    check(mat_b.shape[1] % 16 == mat_b.stride(1) % 16 == 0, "strides must be multiples of 16")
    if scale_a.numel() > 1 or scale_b.numel() > 1 or bias is not None:
        raise NoStandIn("cublas_scaled_mm with a bias, or with a scale for each row")
    return (mat_a.float() @ mat_b.float() * scale_a * scale_b).to(out_dtype or mat_a.dtype)


@kernel
def static_quantize_e4m3_per_tensor(input: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    check(input.is_contiguous() and input.dim() >= 2, "input must be a contiguous matrix")
    check(input.numel(), "input should not be empty tensor")
    check_input("scales", scale, torch.float32)
    return to_fp8(input.float() / scale), scale


def _check_layout(mat_a: Tensor, mat_b: Tensor) -> None:
    check(mat_a.dim() == mat_b.dim() == 2, "mat_a.dim() == 2 && mat_b.dim() == 2")
    check(mat_a.shape[1] == mat_b.shape[0], "mat_a.sizes()[1] == mat_b.sizes()[0]")
    check(mat_a.stride(1) == mat_b.stride(0) == 1, "mat_a must be row-major, mat_b column-major")
