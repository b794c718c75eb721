"""What the suite did with `tensorrt_llm` in a simulated run, as data."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

UNLISTED = "simulator."  # starts the name of a class that no module of the simulator exports


@dataclass(frozen=True)
class Use:
    """A name that was read or called."""

    kind: Literal["name", "call"]
    name: str
    place: str
    needs: tuple[str, ...] = ()  # the capabilities without which its test does not run
    positional: int = 0
    keywords: tuple[str, ...] = ()
    refused: bool = False  # by the simulator: the suite probed, or wanted the error

    def as_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"


def read_uses(files: Iterable[Path]) -> list[Use]:
    lines = {line for file in files for line in file.read_text().splitlines()}
    return [_use(json.loads(line)) for line in sorted(lines)]


def reachable(uses: Iterable[Use], capabilities: Collection[str]) -> list[Use]:
    return [use for use in uses if all(need in capabilities for need in use.needs)]


def _use(fields: dict[str, Any]) -> Use:
    fields.update(needs=tuple(fields["needs"]), keywords=tuple(fields["keywords"]))
    return Use(**fields)
