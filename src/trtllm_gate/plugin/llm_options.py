"""`--llm-options`: the YAML file that a team gives to `trtllm-serve`."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from trtllm_gate.services.options_file import PARALLEL_SIZES, read_options


@dataclass(frozen=True)
class LlmOptions:
    path: Path
    values: dict[str, Any]
    """All tests share these, and upstream changes what it is given, so hand it a deep copy."""

    @property
    def gpus(self) -> int:
        return math.prod(int(self.values.get(name, 1)) for name in PARALLEL_SIZES)

    @property
    def digest(self) -> str:
        """The same for files that differ only in comments, layout or the order of keys."""
        return hashlib.sha256(yaml.safe_dump(self.values).encode()).hexdigest()[:16]


def read_llm_options(path: Path) -> LlmOptions:
    return LlmOptions(path, read_options(path))
