"""How far 16 bits move the logits of each architecture's tiny model, with and without FP8.

transformers' own implementation runs in bfloat16, on a GPU where there is one, against the oracle.
Arguments, such as table:qwen3 or images:mistral3, choose among the models. Images need Pillow.
"""

import sys

import torch

from trtllm_gate.standins.kernels.images import do_without_torchvision
from trtllm_gate.testkit.checks.tokens import TOLERANCES
from trtllm_gate.testkit.models.architectures import ARCHITECTURES
from trtllm_gate.testkit.models.images.families import FAMILIES
from trtllm_gate.testkit.models.images.model import ImageModel
from trtllm_gate.testkit.models.images.pictures import picture
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.named import model_named
from trtllm_gate.testkit.models.networks import is_implemented
from trtllm_gate.testkit.models.tokenizer import SIZE
from trtllm_gate.testkit.oracles.references import ImageReference

SEQUENCES, LENGTH = 8, 200
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def batches_for(model):
    """An image model's tokens follow two images."""
    tokens = torch.tensor([prompt(model, LENGTH, seed) for seed in range(SEQUENCES)])
    if not isinstance(model, ImageModel):
        yield {"input_ids": tokens}
        return
    reference = ImageReference(model)
    for seed, row in enumerate(tokens % SIZE):
        inputs = reference.inputs(model.prompt(picture(112, 168, seed), picture(56, 84, seed)))
        ids = torch.cat([inputs["input_ids"], row[None]], 1)
        yield inputs | {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def logits_of(network, batches, device, dtype):
    def moved(value):
        return value.to(device, dtype if value.is_floating_point() else None)

    inputs = ({name: moved(value) for name, value in batch.items()} for batch in batches)
    return torch.cat([network(**each).logits[:, -LENGTH:].float().cpu() for each in inputs])


@torch.inference_mode()
def report(name):
    model = model_named(name)
    network, batches = model.network(), list(batches_for(model))
    exact = logits_of(network, batches, "cpu", torch.float32)
    # Buffers stay as they are, such as rope's frequencies and routers' biases.
    for parameter in network.parameters():
        parameter.data = parameter.data.bfloat16()
    errors = (logits_of(network.to(DEVICE), batches, DEVICE, torch.bfloat16) - exact).abs().amax(-1)
    print(
        f"{name:24} a token's largest logit error: median {errors.median():.2f}, largest"
        f" {errors.max():.2f}; bound {TOLERANCES[model.rounding]}",
        flush=True,
    )


def every_model():
    for key, entry in ARCHITECTURES.items():
        if is_implemented(entry.class_name):
            yield from (f"{way}:{key}" for way in ["table", *["table-fp8"] * entry.fp8])
    yield from (f"images:{key}" for key in FAMILIES)


do_without_torchvision()
print(f"{SEQUENCES * LENGTH} tokens each, on {DEVICE}")
for name in sys.argv[1:] or every_model():
    report(name)
