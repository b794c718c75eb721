"""A model with a LoRA adapter, and the oracle for their merged weights."""

from dataclasses import dataclass
from typing import Any

from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.oracles.text import TextOracle


@dataclass(frozen=True)
class Variant:
    """The model with one adapter, or with none."""

    oracle: TextOracle
    options: dict[str, Any]  # of `LLM.generate_async`

    def request(self, prompt: list[int], max_tokens: int, **fields: Any) -> Request:
        return Request(prompt, max_tokens, options=self.options, **fields)
