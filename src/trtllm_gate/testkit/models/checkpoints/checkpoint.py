"""A TensorRT-LLM checkpoint: a folder with `config.json` and `rank0.safetensors`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from trtllm_gate.testkit.models.kinds import QUANTIZATIONS
from trtllm_gate.testkit.models.weights import Array, Weights, as_float16


@dataclass(frozen=True)
class Checkpoint:
    config: dict[str, Any]
    tensors: Weights

    def save(self, folder: Path, *, quantization: str = "") -> None:
        """Weights stay float16. Upstream's loader quantises them, in its GPU's own layout."""
        algorithm = {"quant_algo": QUANTIZATIONS[quantization]}
        folder.mkdir(parents=True, exist_ok=True)
        config = self.config | {"dtype": "float16", "quantization": algorithm}
        (folder / "config.json").write_text(json.dumps(config, indent=2))
        save_file(as_float16(self.tensors), folder / "rank0.safetensors")


def fused(weights: Weights, names: Sequence[str]) -> Array:
    """Query, key and value in one tensor. A missing bias, as Whisper's key has, is zeros."""
    return np.concatenate([weights.get(name, np.zeros_like(weights[names[0]])) for name in names])
