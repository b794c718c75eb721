"""Selects the simulator for a child process. Light: it imports neither torch nor the simulator."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.simulator.dialects import DEFAULT_DIALECT, DIALECTS
from trtllm_gate.simulator.faults import FAULTS
from trtllm_gate.util.errors import InputError, suggestion

TARGET_VARIABLE = "TRTLLM_GATE_SIMULATOR"
SITE = Path(__file__).parent / "site"


@dataclass(frozen=True)
class Selection:
    dialect: str
    faults: tuple[str, ...]
    stock: bool

    def __str__(self) -> str:
        extras = [*self.faults, "stock"] if self.stock else self.faults
        return "+".join([f"sim:{self.dialect}", *extras])


def parse(target: str) -> Selection:
    """Read `sim[:DIALECT][+FAULT...][+stock]`."""
    head, *extras = target.split("+")
    name, colon, dialect = head.partition(":")
    if name != "sim":
        raise InputError(f"{target!r} is not a simulator target: write sim[:DIALECT][+FAULT]")
    if colon and dialect not in DIALECTS:
        raise InputError(f"unknown dialect {dialect!r}. Choose from: {', '.join(DIALECTS)}.")
    known = [*FAULTS, "stock"]
    for extra in extras:
        if extra not in known:
            raise InputError(f"unknown fault {extra!r}. {suggestion(extra, known)}")
    faults = tuple(sorted(set(extras) - {"stock"}))
    return Selection(dialect or DEFAULT_DIALECT, faults, "stock" in extras)


def canonical(target: str) -> str:
    return str(parse(target))


def environment(target: str) -> dict[str, str]:
    """The variables under which `import tensorrt_llm` and `trtllm-build` are the simulator."""
    return {
        TARGET_VARIABLE: canonical(target),
        "TRTLLM_GATE_SIMULATOR_PYTHON": sys.executable,
        "PYTHONPATH": _in_front(SITE, "PYTHONPATH"),
        "PATH": _in_front(SITE / "bin", "PATH"),
    }


def _in_front(folder: Path, variable: str) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
