"""The arguments under which pytest runs the suite, wherever the user stands."""

import os
from collections.abc import Sequence
from pathlib import Path

from trtllm_gate.arguments import OWN_OPTIONS
from trtllm_gate.cache.location import cache_root
from trtllm_gate.errors import InputError
from trtllm_gate.targets import usable_cores

_WORKERS = 4
_OURS = ("--runtime", "--run-dir", "--rootdir", "-c")
# Their values are never the suite's paths, even when they look like one.
_TAKE_TEXT = ("-k", "-m", "--deselect", *OWN_OPTIONS)
_TAKE_PATHS = ("--ignore", "--ignore-glob")


def suite_arguments(root: Path, given: Sequence[str]) -> list[str]:
    """`given`, with paths under tests/ anchored in the suite. Other paths stay the user's own."""
    arguments, selects = [], False
    for before, argument in zip(["", *given], given, strict=False):
        name, _, value = argument.partition("=")
        if name in _OURS:
            raise InputError(f"{name} cannot be passed to pytest: trtllm-gate sets it")
        if name == "--tx":
            raise InputError("--tx needs plain pytest: save runs with --run-dir=, and check those")
        if name in _TAKE_PATHS and value:
            argument = f"{name}={_in_suite(root, value) or value}"
        elif before not in _TAKE_TEXT and (path := _in_suite(root, argument)):
            argument = path
            if before not in _TAKE_PATHS:
                _must_exist(path)
                selects = True
        arguments.append(argument)
    # A later option replaces an earlier one, so the user's -n wins.
    workers = f"--numprocesses={min(_WORKERS, usable_cores())}"
    everything = [] if selects else [str(root / "tests")]
    return [workers, *everything, *arguments]


def cache_of(given: Sequence[str]) -> Path:
    """The cache that pytest will use under these arguments."""
    chosen = [word.partition("=")[2] for word in given if word.startswith("--gate-cache=")]
    return cache_root(chosen[-1] if chosen else None)


def _in_suite(root: Path, argument: str) -> str | None:
    name, separator, test = argument.partition("::")
    path = Path(os.path.normpath(root / name))
    return f"{path}{separator}{test}" if path.is_relative_to(root / "tests") else None


def _must_exist(argument: str) -> None:
    if not Path(path := argument.partition("::")[0]).exists():
        raise InputError(f"the suite has no {path}")
