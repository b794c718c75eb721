"""The table of architectures, which is in architectures.yaml. Reading it needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml


@dataclass(frozen=True)
class Architecture:
    like: str
    config: dict[str, Any]
    default: bool = False
    fp8: bool = False

    @property
    def class_name(self) -> str:
        """The name under which a release registers it."""
        return str(self.config["architectures"][0])


_TABLE = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
ARCHITECTURES = {name: Architecture(**entry) for name, entry in _TABLE.items()}
