"""The kernels that choose each token's experts (customMoeRoutingOp.cpp and noAuxTcOp.cpp)."""

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import check


@kernel
def default_moe_routing_op(
    logits: Tensor, top_k: int, dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """The best experts and their shares of a softmax over all of them."""
    _check_routing(logits, top_k, dtype)
    weights, experts = logits.float().softmax(-1).topk(top_k)
    return experts.int(), weights.to(dtype or torch.float32)


@kernel
def renorm_moe_routing_op(
    logits: Tensor, top_k: int, dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """The best experts and a softmax over those alone."""
    _check_routing(logits, top_k, dtype)
    best, experts = logits.float().topk(top_k)
    return experts.int(), best.softmax(-1).to(dtype or torch.float32)


def _check_routing(logits: Tensor, top_k: int, dtype: torch.dtype | None) -> None:
    check(logits.dim() == 2, "router_logits must be a 2D Tensor")
    check(top_k <= 8, "topk should be smaller than or equal to 8 for now")
    check(logits.shape[1] <= 128, "expert number should be smaller than or equal to 128 for now")
    check(
        dtype in (None, torch.float32, torch.bfloat16), "output_dtype must be float32 or bfloat16"
    )


@kernel
def noaux_tc_op(
    first: Tensor, second: Tensor, groups: int, best_groups: int, top_k: int, scale: float
) -> tuple[Tensor, Tensor]:
    """DeepSeek's routing. A bias decides the choice, of groups first, and leaves the weights alone.

    The operator once took the scores without and with their bias. Now it takes logits and the bias.
    """
    experts = first.shape[1]
    check(experts % groups == 0, "num_experts should be divisible by n_group")
    check(
        max(groups, top_k) <= 32, "n_group and topk should be smaller than or equal to 32 for now"
    )
    if second.dim() == 1:
        check(len(second) == experts, "bias must be 1D with length == number of experts")
        size = experts // groups
        fits = experts <= 256 and size <= 32 and size * best_groups <= 128
        check(fits if groups > 1 else experts <= 512, "invokeNoAuxTc: unsupported configuration")
        scores = first.float().sigmoid()
        biased = scores + second
    else:
        scores, biased = first.float(), second.float()
    if groups > 1:
        by_group = torch.unflatten(biased, 1, (groups, -1))
        kept = by_group.topk(2).values.sum(-1).topk(best_groups).indices
        is_kept = torch.zeros(by_group.shape[:2], dtype=torch.bool).scatter(1, kept, True)
        biased = torch.where(is_kept[..., None], by_group, -torch.inf).flatten(1)
    chosen = biased.topk(top_k).indices
    weights = scores.gather(1, chosen)
    weights = weights * scale / (weights.sum(1, keepdim=True) + 1e-20)
    return weights.to(first.dtype), chosen.int()
