"""How far an FP8 KV cache moves the tiny Llama's logits, with transformers' own layers.

Some attention kernels also round the queries and the attention weights, so that is measured too.
"""

import numpy as np
import torch
from transformers import AttentionInterface

from trtllm_gate.testkit.checks.tokens import margins
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.oracles.references import LlamaReference
from trtllm_gate.testkit.scenarios.own_options import FP8_CACHE_TOLERANCE

SEQUENCES, LENGTH = 48, 400


def fp8(tensor):
    return tensor.to(torch.float8_e4m3fn).float()


def attention_with(round_others):
    def attend(module, query, key, value, attention_mask, scaling, **unused):
        scores = round_others(query) @ fp8(key).mT * scaling
        scores += torch.full(scores.shape[-2:], -torch.inf).triu(1)
        weights = (scores - scores.amax(-1, keepdim=True)).exp()
        mixed = round_others(weights) @ fp8(value) / weights.sum(-1, keepdim=True)
        return round_others(mixed).transpose(1, 2), None

    return attend


model = tiny_llama()
exact, rough = LlamaReference(model), LlamaReference(model)
for name, round_others in {"the cache": lambda tensor: tensor, "all of attention": fp8}.items():
    AttentionInterface.register("rounded", attention_with(round_others))
    rough._net.config._attn_implementation = "rounded"
    gaps, wrong = [], []
    for seed in range(SEQUENCES):
        tokens = prompt(model, LENGTH, seed)
        logits = exact.logits(tokens[:1], tokens[1:])
        gaps += margins(rough.logits(tokens[:1], tokens[1:]).argmax(1).tolist(), logits).tolist()
        wrong += margins(tokens[1:], logits).tolist()
    bound = FP8_CACHE_TOLERANCE
    print(
        f"{name} in FP8, {len(gaps)} tokens: largest margin {max(gaps):.2f}; bound {bound};"
        f" {np.mean(np.array(wrong) > bound):.1%} of random tokens exceed it"
    )
