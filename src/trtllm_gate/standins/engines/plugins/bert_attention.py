"""Attention of each sequence over the whole of itself, as in Whisper's encoder."""

import math

import torch

from trtllm_gate.standins.engines.graph.facts import Facts, require, same_size
from trtllm_gate.standins.engines.graph.layer import Inputs
from trtllm_gate.standins.engines.plugins.plugin import Plugin, require_type, rows_of
from trtllm_gate.standins.kernels.arithmetic import attend


class BertAttention(Plugin):
    """The inputs are the queries, keys and values side by side, and the sequences' lengths."""

    any_value = ("num_heads", "head_size", "q_scaling", "context_fmha_type", "remove_padding")
    some_values = {"cp_size": (1,)}  # noqa: RUF012

    def infer(self, inputs: Inputs) -> Facts:
        qkv, lengths = inputs[:2]
        width = self.fields["num_heads"] * self.fields["head_size"]
        require_type(qkv, self.dtype, "the input")
        require_type(lengths, torch.int32, "the lengths' type")
        require(qkv.rank == (2 if self.fields["remove_padding"] else 3), "The rank is wrong.")
        same_size(qkv.shape[-1], 3 * width, "The input does not fit the heads.")
        return Facts(self.dtype, (*qkv.shape[:-1], width))

    def run(self, inputs: Inputs, output: Facts) -> torch.Tensor:
        qkv, lengths = inputs[:2]
        heads, size = self.fields["num_heads"], self.fields["head_size"]
        scale = 1 / (math.sqrt(size) * self.fields["q_scaling"])
        queries, keys, values = qkv.reshape(-1, 3, heads, size).unbind(1)
        result = torch.zeros_like(queries)
        for rows in rows_of(lengths.tolist(), qkv):
            result[rows] = attend(queries[rows], keys[rows], values[rows], None, scale)
        return result.reshape(output.shape)
