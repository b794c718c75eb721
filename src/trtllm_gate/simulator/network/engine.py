"""A loaded engine: weights on the device, the model's configuration and the build's limits."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load
from torch import Tensor
from torch.nn import functional

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.standins.errors import check

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE = torch.float16 if DEVICE == "cuda" else torch.float32


@dataclass
class Engine:
    config: dict[str, Any]
    limits: dict[str, Any]
    weights: dict[str, Tensor]

    def __post_init__(self) -> None:
        self.weights = {name: value.to(DEVICE, DTYPE) for name, value in self.weights.items()}
        self.layers = [f"transformer.layers.{n}" for n in range(self.config["num_hidden_layers"])]
        self.head_size: int = self.config["hidden_size"] // self.config["num_attention_heads"]
        self.heads: int = self.config["num_attention_heads"]
        self.kv_heads: int = self.config.get("num_key_value_heads", self.heads)

    @classmethod
    def load(cls, folder: Path) -> "Engine":
        check((folder / "config.json").is_file(), f"File does not exist: {folder}/config.json")
        return cls.deserialize((folder / "rank0.engine").read_bytes())

    @classmethod
    def deserialize(cls, data: bytes) -> "Engine":
        weights = load(data)
        built = json.loads(weights.pop("config").numpy().tobytes())
        check(built["version"] == DIALECT.version, "Failed to deserialize cuda engine.")
        return cls(built["pretrained_config"], built["build_config"], weights)

    def linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return functional.linear(x, weight, bias)

    def qkv(self, name: str, x: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values, each [tokens, heads, head size]."""
        heads = self.linear(f"{name}.qkv", x).view(len(x), -1, self.head_size)
        return heads.split_with_sizes([self.heads, self.kv_heads, self.kv_heads], dim=1)
