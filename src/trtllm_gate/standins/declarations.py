"""What a release's own files say about its native half, as plain data.

preflight/api/native/declarations.py reads it once for each run. The run's processes load it.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trtllm_gate.util.jsonfile import decode

BINDINGS = "tensorrt_llm.bindings"
# The PyTorch backend's attention was a torch operator at first, and a binding later.
ATTENTION_OPERATOR = "torch.ops.trtllm.attention_inplace"
ATTENTION_BINDING = f"{BINDINGS}.internal.thop.attention"

Literal = bool | int | float | str | None


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool = False
    default: Any = None  # a literal
    expression: str = ""  # or else the default as the source has it: `BatchingType.INFLIGHT`
    positional: bool = True

    def is_default(self, value: object) -> bool:
        """Whether `value` leaves the feature alone. With no known default, "nothing" does."""
        if not (self.required or self.expression) and isinstance(value, Literal):
            return bool(value == self.default)
        if isinstance(value, Literal | list | tuple | dict):
            return not value
        name = str(getattr(value, "__qualname__", value))  # of a stub, or of an enum's member
        return bool(self.expression) and name.endswith(self.expression)


def bind(
    parameters: list[Parameter], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """The arguments that were given, by name. Raises TypeError if the call does not fit."""
    positional = [each.name for each in parameters if each.positional]
    given = dict(zip(positional, args, strict=False))
    if len(args) > len(positional) or given.keys() & kwargs.keys():
        raise TypeError("too many arguments by position")
    if unknown := kwargs.keys() - {each.name for each in parameters}:
        raise TypeError(f"unknown keywords {sorted(unknown)}")
    given.update(kwargs)
    if lacking := [each.name for each in parameters if each.required and each.name not in given]:
        raise TypeError(f"{lacking} missing")
    return given


@dataclass(frozen=True)
class Declared:
    """One module, class or function."""

    attributes: list[str] = field(default_factory=list)  # fields, properties and enum members
    others: list[str] = field(default_factory=list)  # methods, classes and submodules
    overloads: list[list[Parameter]] = field(default_factory=list)  # those with named parameters
    complete: bool = True  # or else the release may have more than its files show
    sealed: bool = False  # setting an attribute that it lacks is known to raise

    def lacks(self, name: str) -> bool:
        return self.complete and name not in self.attributes and name not in self.others


class Declarations:
    """By dotted name. A name that is not here may exist all the same: few wheels have all stubs."""

    def __init__(self, path: Path | None = None) -> None:
        self._data: dict[str, Any] = json.loads(path.read_bytes()) if path else {}

    def get(self, name: str) -> Declared | None:
        return decode(Declared, self._data[name]) if name in self._data else None

    def __contains__(self, name: str) -> bool:
        return name in self._data
