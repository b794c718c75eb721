"""The kinds of model that a recipe or a setup can name. Plain data, which needs no numpy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class ModelKind:
    family: Literal["whisper", "llama"]  # decides its factory, checkpoints and reference
    tiny: Mapping[str, Any] = field(default_factory=dict)  # keywords for that factory

    @property
    def parts(self) -> tuple[str, ...]:
        """The engines that it consists of."""
        return ("encoder", "decoder") if self.family == "whisper" else ("decoder",)

    @property
    def has_medusa_heads(self) -> bool:
        return bool(self.tiny.get("medusa"))


KINDS = {
    "whisper": ModelKind("whisper"),  # --whisper-model replaces it
    "whisper-128": ModelKind("whisper", {"n_mels": 128}),
    "llama": ModelKind("llama"),  # --llm-model replaces it
    "tiny-llama": ModelKind("llama"),  # for tests that depend on its size or its habits
    # Eagle3 reads three layers, of six or more. Its hand-made head needs a KV head for each head.
    "deep-llama": ModelKind("llama", {"layers": 8, "kv_heads": 2}),
    "bfloat16-llama": ModelKind("llama", {"bfloat16": True}),
    "qwen2": ModelKind("llama", {"family": "qwen2"}),
    "llama-medusa": ModelKind("llama", {"medusa": True}),
    # This one keeps an engine with several KV heads in the suite.
    "qwen2-medusa": ModelKind("llama", {"family": "qwen2", "medusa": True, "kv_heads": 2}),
}

QUANTIZATIONS = {"": None, "int8": "W8A16"}
"""A recipe's `quantization`, and upstream's name for it. checks/tokens.py has tolerances."""
