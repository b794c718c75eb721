"""OpenAI's `triton_kernels`, which is gpt-oss's backend for experts on Hopper, without MXFP4.

A release passes what routing returns straight on to the multiplications. So the rows between those
need not be sorted by expert here: each token has one row for each of its experts.
"""

import sys
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import NoStandIn, entry_point
from trtllm_gate.standins.kernels.arithmetic import swiglu
from trtllm_gate.standins.stubs import provide

_BACKEND = "tensorrt_llm._torch.modules.fused_moe.fused_moe_triton"


class RoutingData(NamedTuple):
    gate_scal: Tensor
    experts: Tensor  # [tokens, chosen]


class FnSpecs(NamedTuple):
    name: str
    fn: object
    fn_arg_names: tuple[str, ...]


class FusedActivation(NamedTuple):
    specs: FnSpecs
    fn_args: tuple[Any, ...]
    reduction_n: int


@entry_point
def topk(
    x: Tensor, k: int, apply_softmax: bool = True, y_indx: object = None, n_rows: object = None
) -> tuple[Tensor, Tensor, None]:
    if y_indx is not None or n_rows is not None:
        raise NoStandIn("triton_kernels.topk with given indices or rows")
    best, experts = x.float().topk(k)
    return (best.softmax(-1) if apply_softmax else best).to(x.dtype), experts, None


def routing_from_bitmatrix(
    bitmatrix: None, weights: Tensor, experts: Tensor, n_expts_tot: int, n_expts_act: int
) -> tuple[RoutingData, str, str]:
    return RoutingData(weights.flatten(), experts), "gather", "scatter"


@kernel
def matmul_ogs(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    routing: RoutingData | None,
    gather_indx: str | None = None,
    scatter_indx: str | None = None,
    precision_config: object = None,
    gammas: Tensor | None = None,
    fused_activation: FusedActivation | None = None,
) -> Tensor:
    """Each row times its expert's `w` [in, out]. Gathering copies a token's row for each expert."""
    if routing is None or x.dtype != w.dtype:
        raise NoStandIn("triton_kernels.matmul_ogs with one expert, or with quantized weights")
    experts, chosen = routing.experts.flatten(), routing.experts.shape[1]
    rows = x.repeat_interleave(chosen, 0) if gather_indx else x
    y = torch.empty(len(rows), w.shape[2])
    for expert in torch.unique(experts).tolist():
        own = experts == expert
        y[own] = rows[own].float() @ w[expert].float() + (0 if bias is None else bias[expert])
    if fused_activation:
        alpha, limit = fused_activation.fn_args
        y = swiglu(y[:, ::2], y[:, 1::2], alpha, 1.0, limit)
    if gammas is not None:
        y = y * gammas[:, None]
    return (torch.unflatten(y, 0, (-1, chosen)).sum(1) if scatter_indx else y).to(x.dtype)


def _device(tensor: Tensor) -> torch.device:
    """The backend asserts that its weights are on the GPU. Others are told the truth."""
    if sys._getframe(1).f_globals.get("__name__") == _BACKEND:
        return torch.device("cuda", 0)
    device: torch.device = torch._C.TensorBase.device.__get__(tensor)
    return device


def install() -> None:
    provide("triton_kernels.topk", topk)
    provide("triton_kernels.routing", routing_from_bitmatrix)
    provide("triton_kernels.matmul_ogs", matmul_ogs, FnSpecs, FusedActivation)
    provide("triton_kernels.matmul_ogs", FlexCtx=SimpleNamespace, PrecisionConfig=SimpleNamespace)
    torch.Tensor.device = property(_device)  # type: ignore[assignment]
