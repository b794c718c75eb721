"""A model in the form that a runtime loads."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from trtllm_gate.testkit.engines.limits import Limits, read_limits
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.whisper import Whisper


@dataclass(frozen=True)
class Engine:
    """Built engines, or a Hugging Face folder. Folders are strings, as the bindings want them."""

    model: Whisper | TextModel | None  # None where the user built the engine
    decoder: str
    encoder: str | None = None
    quantization: str = ""
    flags: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of trtllm-build, by part
    kind: str = ""  # of the model: one of the names in models/named.py

    @cached_property
    def limits(self) -> Limits:
        return read_limits(Path(self.decoder), Path(self.encoder) if self.encoder else None)
