"""A text model of any architecture, with Hugging Face's names for the configuration and tensors."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from trtllm_gate.testkit.models.networks import Config, architecture_of, float32_network
from trtllm_gate.testkit.models.sources import copy_tokenizer, end_ids
from trtllm_gate.testkit.models.weights import Weights, digest_of

# Published checkpoints keep this one in float32, whatever the model's type.
_IN_FLOAT32 = "e_score_correction_bias"


@dataclass(frozen=True, eq=False)
class TextModel:
    name: str
    config: Config
    weights: Weights
    tokenizer_folder: Path | None = None  # None where the suite's own tokenizer fits the model
    left_out: tuple[str, ...] = ()  # what the original has and this model lacks, for the user

    @cached_property
    def digest(self) -> str:
        return digest_of(self.config, self.weights)

    @property
    def architecture(self) -> str:
        return architecture_of(self.config)

    @property
    def vocab_size(self) -> int:
        return int(self.config["vocab_size"])

    @property
    def hidden_size(self) -> int:
        return int(self.config["hidden_size"])

    @property
    def end_id(self) -> int:
        """A request has one end id, so the first of a list stands for it."""
        return end_ids(self.config)[0]

    @property
    def is_bfloat16(self) -> bool:
        return self.config.get("dtype") == "bfloat16"

    @property
    def rounding(self) -> str:
        """The key of its tolerance in `checks.tokens.TOLERANCES`."""
        return "bfloat16" if self.is_bfloat16 else ""

    def network(self) -> Any:
        """transformers' implementation with these weights, in float32."""
        tensors = {name: torch.from_numpy(value) for name, value in self.weights.items()}
        return float32_network(self.config, tensors)

    def save_pretrained(self, folder: Path) -> None:
        """Write a Hugging Face folder. It has a tokenizer only if the model brings its own."""
        (folder / "config.json").write_text(json.dumps(self.config, indent=2))
        self._save_weights(folder)
        if self.tokenizer_folder:
            copy_tokenizer(self.tokenizer_folder, folder)

    def _save_weights(self, folder: Path) -> None:
        save_file(self._stored_tensors(), folder / "model.safetensors", metadata={"format": "pt"})

    def _stored_tensors(self) -> dict[str, torch.Tensor]:
        dtype = torch.bfloat16 if self.is_bfloat16 else torch.float16
        return {
            name: torch.tensor(value, dtype=torch.float32 if _IN_FLOAT32 in name else dtype)
            for name, value in self.weights.items()
        }
