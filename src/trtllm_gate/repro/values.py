"""Values of the call log as Python. Text is always written as a literal, and never as code."""

import base64
import hashlib
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from trtllm_gate.records.renamed import SPELLINGS
from trtllm_gate.repro.script.steps import Data

WIDTH = 100
_IMPORTABLE = ("tensorrt_llm", "tensorrt", "torch", "numpy", "datetime")
_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")


class UnwritableError(Exception):
    """The test passed something that a script cannot make without this project."""


@dataclass(frozen=True)
class Code:
    """An expression: an opening, items that commas separate, and a closing."""

    opening: str
    items: tuple["Code", ...] = ()
    closing: str = ""

    def after(self, prefix: str) -> "Code":
        return Code(prefix + self.opening, self.items, self.closing)

    def __str__(self) -> str:
        return self.opening + ", ".join(map(str, self.items)) + self.closing

    def lines(self, indent: str, end: str = "") -> list[str]:
        whole, inner = f"{indent}{self}{end}", indent + "    "
        if len(whole) <= WIDTH or not self.items:
            return [whole]
        if all(re.fullmatch(r"[-\d.]+|'[\w\[\]-]{1,40}'", str(item)) for item in self.items):
            numbers = ", ".join(map(str, self.items))
            body = textwrap.wrap(
                numbers,
                WIDTH,
                initial_indent=inner,
                subsequent_indent=inner,
                break_on_hyphens=False,
            )
        else:
            body = [line for item in self.items for line in item.lines(inner, ",")]
        return [indent + self.opening, *body, indent + self.closing + end]


def called(function: str, *arguments: Code) -> Code:
    return Code(f"{function}(", arguments, ")")


def listed(items: Iterable[Code]) -> Code:
    return Code("[", tuple(items), "]")


def checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UnwritableError(f"{name!r} is not a name")
    return name


@dataclass
class Writer:
    """Gathers the modules and the files of arrays that its code needs."""

    paths: Mapping[str, str]  # the code for each path of the run's machine that the script has too
    modules: set[str] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)

    def code(self, data: Any) -> Code:
        match data:
            case str() if data in self.paths:
                return Code(self.paths[data])
            case list():
                return listed(map(self.code, data))
            case {"dict": pairs}:
                return self._mapping(pairs)
            case {"float": text}:
                return Code(f"float({text!r})")
            case {"name": name}:
                return Code(self.imported(name))
            case {"engine": folder}:
                return Code(f"Path({self.code(folder)}, 'rank0.engine').read_bytes()")
            case {"array": _}:
                where = [data["dtype"], data["device"]] if "device" in data else []
                return called("array", *map(self.code, [self.file_of(data), *where]))
            case {"new": name}:
                made = called(self.imported(name), *self.arguments(data))
                later = self.arguments({"keywords": data.get("attributes", {})})
                return called("assigned", made, *later) if later else made
            case dict():
                raise UnwritableError(f"the log holds a value of an unknown form: {list(data)}")
        return Code(repr(data))

    def arguments(self, call: Data) -> list[Code]:
        found = list(map(self.code, call.get("arguments", [])))
        for name, value in call.get("keywords", {}).items():
            found.append(_either(name, value) or self.code(value).after(f"{checked(name)}="))
        return found

    def imported(self, name: str) -> str:
        parts = checked(name).split(".")
        if parts[0] not in _IMPORTABLE:
            raise UnwritableError(f"the test passes its own {parts[-1]} to the runtime")
        classes = (at for at, part in enumerate(parts) if part.lstrip("_")[:1].isupper())
        self.modules.add(".".join(parts[: next(classes, len(parts) - 1)]) or parts[0])
        return name

    def file_of(self, array: Data) -> str:
        data = base64.b64decode(array["array"])
        name = f"arrays/{hashlib.sha256(data).hexdigest()[:12]}.npy"
        self.files[name] = data
        return name

    def _mapping(self, pairs: list[list[Any]]) -> Code:
        items = (_either(k, v) or self.code(v).after(f"{self.code(k)}: ") for k, v in pairs)
        return Code("{", tuple(items), "}")


def _either(name: object, value: object) -> Code | None:
    """An option that releases spell differently is written in each way."""
    for spellings in SPELLINGS:
        if isinstance(name, str) and {name: value} in spellings:
            return called("**either", *(Code(repr(it)) for it in spellings))
    return None
