"""Printing that cannot fail, whatever became of the terminal."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from trtllm_gate.util.redact import without_ci_commands


def say(text: str, end: str = "\n") -> None:
    _write(sys.stdout, text + end)


def warn(text: str) -> None:
    _write(sys.stderr, f"trtllm-gate: {text}\n")


def _write(stream: TextIO, text: str) -> None:
    """The text may come from a log, so nothing in it may reach a CI server as a command."""
    try:
        stream.write(without_ci_commands(text))
        stream.flush()
    except OSError:  # the reader has gone or the disk is full, and the exit status is still wanted
        silence(stream)


def silence(stream: TextIO) -> None:
    """Otherwise Python tries to flush it again at exit, and changes the exit status."""
    with suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def prepare_streams() -> None:
    """After `>&-`, the next file to be opened would take the place of standard output."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "w" if number else "r"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
