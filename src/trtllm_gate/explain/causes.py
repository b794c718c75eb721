"""What each error text means: causes.toml, joined to the harness's signatures."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trtllm_gate.records.signatures import CATALOGUE
from trtllm_gate.util.tomlfile import read_toml


@dataclass(frozen=True)
class Explanation:
    cause: str
    advice: str
    link: str = ""
    symptom: bool = False  # it follows from some other error, which it does not name


@dataclass(frozen=True)
class KnownCause:
    id: str
    patterns: tuple[re.Pattern[str], ...]  # for text without white space
    explanation: Explanation


def _entry(name: str, table: dict[str, Any]) -> KnownCause:
    shared = [pattern for each in CATALOGUE if each.id == name for pattern in each.patterns]
    patterns = [re.compile(text.replace(" ", "")) for text in shared + table.pop("patterns", [])]
    return KnownCause(name, tuple(patterns), Explanation(**table))


ENTRIES = [_entry(*item) for item in read_toml(Path(__file__).with_name("causes.toml")).items()]
