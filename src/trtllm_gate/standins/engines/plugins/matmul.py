"""The plugins that multiply matrices, and the operator that makes int8 weights for one of them."""

from typing import Any

import torch

from trtllm_gate.standins.engines.graph.facts import Facts, require, same_size
from trtllm_gate.standins.engines.graph.layer import Inputs
from trtllm_gate.standins.engines.plugins.plugin import Plugin, require_type
from trtllm_gate.standins.errors import NoStandIn, entry_point

_INT8_WEIGHTS = 1
_MISMATCH = "The input and the weights have mismatching dimensions."


class Gemm(Plugin):
    in_float32 = True
    any_value = ("transb",)
    some_values = {"alpha": (1.0,)}  # noqa: RUF012

    def infer(self, inputs: Inputs) -> Facts:
        data, weights = inputs
        require_type(data, self.dtype, "the input")
        require_type(weights, self.dtype, "the weight")
        require(weights.rank == 2, "The weights must be a matrix.")
        inner, columns = reversed(weights.shape) if self.fields["transb"] else weights.shape
        same_size(data.shape[-1], inner, _MISMATCH)
        return Facts(self.dtype, (*data.shape[:-1], columns))

    def run(self, inputs: Inputs, output: Facts) -> Any:
        data, weights = inputs
        return data @ (weights.T if self.fields["transb"] else weights)


class WeightOnlyQuantMatmul(Plugin):
    """The inputs are the data, int8 weights of [in, out], and a scale for each output."""

    in_float32 = True
    some_values = {"weight_type_id": (_INT8_WEIGHTS,)}  # noqa: RUF012

    def infer(self, inputs: Inputs) -> Facts:
        data, weights, scales = inputs
        require_type(data, self.dtype, "the input")
        require_type(weights, torch.int8, "the weight")
        require_type(scales, self.dtype, "the scale")
        same_size(data.shape[-1], weights.shape[0], _MISMATCH)
        return Facts(self.dtype, (*data.shape[:-1], weights.shape[1]))

    def run(self, inputs: Inputs, output: Facts) -> Any:
        data, weights, scales = inputs
        return data @ weights * scales


@entry_point
def symmetric_quantize_last_axis_of_batched_matrix(
    weight: torch.Tensor, quant_type: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor]:
    """The real one also reorders the bytes for its GPU. Ours stay as they are, for our plugin."""
    if quant_type != torch.int8:
        raise NoStandIn(f"weights of type {quant_type}")
    scales = weight.float().abs().amax(dim=-2, keepdim=True) / 128
    steps = torch.nan_to_num(weight.float() / scales).round().clamp(-128, 127)
    return steps.type(torch.int8), scales.squeeze(-2).type(weight.dtype)
