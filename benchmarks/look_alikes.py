"""How far 16 bits move the logits of each architecture's tiny model, with and without FP8.

transformers' own implementation runs in bfloat16, on a GPU where there is one, against the oracle.
"""

import torch

from trtllm_gate.testkit.checks.tokens import TOLERANCES
from trtllm_gate.testkit.models.architectures import ARCHITECTURES
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.named import model_named
from trtllm_gate.testkit.models.networks import is_implemented

SEQUENCES, LENGTH = 8, 200
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@torch.inference_mode()
def report(name: str) -> None:
    model = model_named(name)
    tokens = torch.tensor([prompt(model, LENGTH, seed) for seed in range(SEQUENCES)])
    network = model.network()
    exact = network(tokens).logits
    for (
        parameter
    ) in network.parameters():  # rope's frequencies and routers' biases stay as they are
        parameter.data = parameter.data.bfloat16()
    errors = (network.to(DEVICE)(tokens.to(DEVICE)).logits.float().cpu() - exact).abs().amax(-1)
    print(
        f"{name:24} a token's largest logit error: median {errors.median():.2f}, largest"
        f" {errors.max():.2f}; bound {TOLERANCES[model.rounding]}"
    )


print(f"{SEQUENCES * LENGTH} tokens each, on {DEVICE}")
for key, entry in ARCHITECTURES.items():
    if is_implemented(entry.class_name):
        report(f"table:{key}")
        if entry.fp8:
            report(f"table-fp8:{key}")
