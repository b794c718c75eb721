"""How far bfloat16 moves the tiny Llama's logits, in transformers' own implementation.

It runs on a GPU where there is one. A token's margin is at most twice the error of the best logits.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from trtllm_gate.testkit.checks.tokens import TOLERANCES, margins
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.oracles.references import LlamaReference

BEST, SEQUENCES, LENGTH = 10, 64, 300

device, model = "cuda" if torch.cuda.is_available() else "cpu", tiny_llama(bfloat16=True)
with tempfile.TemporaryDirectory() as folder:
    model.save_pretrained(Path(folder))
    network = AutoModelForCausalLM.from_pretrained(folder, torch_dtype=torch.bfloat16).to(device)
reference, errors, gaps = LlamaReference(model), [], []
for seed in range(SEQUENCES):
    tokens = prompt(model, LENGTH, seed)
    with torch.inference_mode():
        rough = network(torch.tensor([tokens], device=device)).logits[0, :-1].float().cpu().numpy()
    exact = reference.logits(tokens[:1], tokens[1:])
    best = np.argsort(-exact, axis=1)[:, :BEST]
    errors += np.take_along_axis(np.abs(rough - exact), best, 1).max(1).tolist()
    gaps += margins(rough.argmax(1).tolist(), exact).tolist()
print(
    f"{len(errors)} tokens on {device}; logit error: median {np.median(errors):.3f}, largest"
    f" {max(errors):.3f}; largest margin {max(gaps):.3f}; bound {TOLERANCES['bfloat16']}"
)
