"""The default backend for a mixture of experts, CUTLASS (moeOp.cpp), without quantization."""

from typing import Any

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.kernels.arithmetic import check_input, swiglu
from trtllm_gate.standins.native import Native

SWIGLU = 5  # of ActivationType
# How many arguments `run_moe` has after the quantization scales.
_FIRST_ARGUMENTS, _ARGUMENTS_WITH_SWIGLU = 10, 18


class FusedMoeRunner(Native):
    def __init__(self, activations: Any, weights: Any, output: Any, *switches: bool) -> None:
        if not activations == weights == output or any(switches[:3]):
            raise NoStandIn("quantized experts")
        self._dtype = activations

    def get_tactic_num(self, gemm: int = 0) -> int:
        return 1

    def run_gemm_profile(self, *arguments: object) -> None:
        """There is one tactic, and nothing to learn about it."""

    def run_moe(self, x: Tensor, chosen: Tensor, weights: Tensor | None, *rest: Any) -> Tensor:
        (first, first_bias, second, second_bias, _), options = rest[:5], rest[5:]
        if len(options) == _FIRST_ARGUMENTS:
            shape, ranks, activation, output = (None,) * 3, options[1:7], SWIGLU, None
        elif len(options) == _ARGUMENTS_WITH_SWIGLU:
            shape, ranks, activation, output = options[2:5], options[5:11], options[14], options[17]
        else:
            raise NoStandIn(f"FusedMoeRunner.run_moe with {3 + len(rest)} arguments")
        if ranks != (1, 0) * 3 or activation != SWIGLU:
            raise NoStandIn("experts on several GPUs, or with another activation than SwiGLU")
        for name, tensor, dtype in (
            ("input", x, self._dtype),
            ("token_selected_experts", chosen, torch.int32),
            ("token_final_scales", weights, torch.float32),
            ("fc1_expert_weights", first, self._dtype),
            ("fc2_expert_weights", second, self._dtype),
            ("fc1_expert_biases", first_bias, self._dtype),
            ("fc2_expert_biases", second_bias, self._dtype),
            *(("a swiglu parameter", each, torch.float32) for each in shape),
        ):
            if tensor is not None:
                check_input(name, tensor, dtype)
        experts, width, inner = second.shape
        check(
            len(x) == len(chosen), "input and token_selected_experts must have the same num tokens"
        )
        check(first.shape == (experts, 2 * inner, width), "fc1 inter size must be 2 times fc2's")
        check(width % 8 == inner % 8 == 0, "hidden_size and inter_size must be divisible by 8")
        output = torch.empty_like(x) if output is None else output
        _mix(output, x, chosen, weights, (first, first_bias), (second, second_bias), shape)
        return output


_Layer = tuple[Tensor, Tensor | None]  # every expert's weight [out, in], and its bias


@kernel
def _mix(
    output: Tensor,
    x: Tensor,
    chosen: Tensor,
    weights: Tensor | None,
    first: _Layer,
    second: _Layer,
    shape: tuple[Tensor | None, ...],
) -> None:
    """The first layer's output is the linear half, and then the gate."""
    total = torch.zeros(x.shape)
    for expert in torch.unique(chosen).tolist():
        if not 0 <= expert < len(first[0]):
            continue  # it would belong to another GPU
        tokens, places = torch.where(chosen == expert)
        linear, gate = _apply(first, expert, x[tokens]).chunk(2, -1)
        own = [None if each is None else float(each[expert]) for each in shape]
        result = _apply(second, expert, swiglu(gate, linear, *own).to(x.dtype))
        total.index_add_(
            0, tokens, result * (1 if weights is None else weights[tokens, places, None])
        )
    output.copy_(total)


def _apply(layer: _Layer, expert: int, x: Tensor) -> Tensor:
    weight, bias = layer
    return x.float() @ weight[expert].float().T + (0 if bias is None else bias[expert].float())
