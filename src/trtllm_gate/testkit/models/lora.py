"""Tiny LoRA adapters in PEFT's format, and the model that each makes when it is merged in."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.models.weights import Draw, Weights, as_float16

RANK = 8
ALPHA = 16  # not the rank, so that a runtime which forgets to scale is found out


@dataclass(frozen=True, eq=False)
class Adapter:
    base: Llama
    down: Weights  # by the name of the weight that they change
    up: Weights

    def save_pretrained(self, folder: Path) -> None:
        tensors = {}
        for name in self.down:
            module = f"base_model.model.{name.removesuffix('.weight')}"
            tensors[f"{module}.lora_A.weight"] = self.down[name]
            tensors[f"{module}.lora_B.weight"] = self.up[name]
        modules = sorted({name.split(".")[-2] for name in self.down})
        config = {"peft_type": "LORA", "r": RANK, "lora_alpha": ALPHA, "target_modules": modules}
        (folder / "adapter_config.json").write_text(json.dumps(config, indent=2))
        save_file(tensors, folder / "adapter_model.safetensors", metadata={"format": "pt"})

    def merged(self) -> Llama:
        weights = dict(self.base.weights)
        for name, down in self.down.items():
            change = self.up[name].astype(np.float32) @ down.astype(np.float32)
            weights[name] = weights[name] + ALPHA / RANK * change
        return replace(self.base, weights=weights)


def tiny_adapter(model: Llama, seed: int) -> Adapter:
    """It changes every projection, by enough to change most tokens and every cached block."""
    draw, down, up = Draw(4, seed), {}, {}
    for name, weight in model.weights.items():
        if name.endswith("_proj.weight"):
            down[name] = draw.matrix(RANK, weight.shape[1])
            up[name] = draw.matrix(weight.shape[0], RANK, gain=0.25)
    return Adapter(model, as_float16(down), as_float16(up))
