"""Targets: the ways to name a runtime on the command line."""

import os
import re
from pathlib import Path

from trtllm_gate.errors import InputError
from trtllm_gate.record import FILE_NAME
from trtllm_gate.simulator import switch

INSTALLED = "installed"

_CHOICES = "'installed', a 'sim' target or a run folder"


def is_simulator(text: str) -> bool:
    return re.match(r"sim(?:$|[:+])", text) is not None


def parse_target(text: str) -> str | Path:
    """The canonical name of a runtime that can be run, or the folder of a saved run."""
    if text == INSTALLED:
        return text
    if is_simulator(text):
        return switch.canonical(text)
    path = Path(text)
    if os.path.isfile(path / FILE_NAME):  # noqa: PTH113 (Path.is_file raises on too long a name)
        return path
    if path.name == FILE_NAME and os.path.isfile(path):  # noqa: PTH113
        return path.parent
    raise InputError(_refusal(text))


def _refusal(text: str) -> str:
    venv = os.path.isfile(f"{text}/pyvenv.cfg")  # noqa: PTH113
    if venv or re.fullmatch(r"v?\d+(\.\w+)+|.*\.whl|.*/python[\d.]*", text):
        return (
            f"{text!r}: versions, wheels and other environments are not supported as targets."
            " Run `trtllm-gate run installed --out DIR` in that environment, and give DIR here."
        )
    return f"{text!r} is not {_CHOICES} (one that holds {FILE_NAME})"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
