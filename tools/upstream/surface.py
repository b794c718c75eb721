"""All that a dialect offers, as data. `python -m tools.upstream.surface` prints the active one."""

import inspect
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from tools.upstream.exports import exports, public_members
from tools.upstream.recordings import ROOT
from trtllm_gate.simulator import dialects, switch

DIALECTS_FILE = str(Path(dialects.__file__).resolve().relative_to(ROOT))


@dataclass(frozen=True)
class Offer:
    """A name or a flag. An enum value stands as its name."""

    name: str
    place: str
    kind: str = "name"  # or `function`, `flag`, `options`, or `class` if it need not be called
    positional: list[str | None] = field(default_factory=list)  # None where it has no keyword
    required: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)
    forwards: bool = False  # it passes more keywords on, to a class that is checked by itself


def surface_of(dialect: str) -> list[Offer]:
    variables = os.environ | switch.environment(f"sim:{dialect}")
    text = subprocess.check_output([sys.executable, "-m", __name__], cwd=ROOT, env=variables)
    return [Offer(**fields) for fields in json.loads(text)]


def _offers() -> Iterator[Offer]:
    for value, names in exports().items():
        for name in names:
            yield from _class(name, value) if inspect.isclass(value) else [_callable(name, value)]
    yield from _flags()


def _class(name: str, cls: type) -> Iterator[Offer]:
    from_dialect = "__signature__" in vars(cls)
    if issubclass(cls, Enum | BaseException):
        yield Offer(name, _place(cls))
    else:
        yield _callable(name, cls, "options" if from_dialect else "class")
    for member in sorted(getattr(cls, "__members__", None) or public_members(cls)):
        found = inspect.getattr_static(cls, member, None)
        if isinstance(found, classmethod | staticmethod):
            yield _callable(f"{name}.{member}", getattr(cls, member))
        elif inspect.isfunction(found) and not member.startswith("__"):
            yield _callable(f"{name}.{member}", found.__get__(cls))
        elif not (from_dialect and member in inspect.signature(cls).parameters):
            yield Offer(f"{name}.{member}", _place(cls))


def _callable(name: str, value: Any, kind: str = "function") -> Offer:
    parameters = list(inspect.signature(value).parameters.values())
    keywords = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    ordered = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.POSITIONAL_ONLY)]
    return Offer(
        name,
        DIALECTS_FILE if kind == "options" else _place(value),
        kind,
        positional=[p.name if p in keywords else None for p in ordered],
        required=[p.name for p in keywords if p.default is p.empty],
        defaults={p.name: p.default for p in keywords if p.default is not p.empty},
        forwards=any(p.kind is p.VAR_KEYWORD for p in parameters),
    )


def _flags() -> Iterator[Offer]:
    from trtllm_gate.simulator.active import DIALECT
    from trtllm_gate.simulator.build.command import CHOICES

    for flag, default in DIALECT.flags.items():
        choices = CHOICES.get(flag, [])
        yield Offer(f"--{flag}", DIALECTS_FILE, "flag", defaults={"": default}, choices=choices)


def _place(value: Any) -> str:
    module = sys.modules[value.__module__]
    return str(Path(str(module.__file__)).resolve().relative_to(ROOT))


if __name__ == "__main__":
    print(json.dumps(list(map(asdict, _offers())), default=lambda it: getattr(it, "name", str(it))))
