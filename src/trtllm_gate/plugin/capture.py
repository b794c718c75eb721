"""Sending all of a worker's output to one file, for as long as it lives.

pytest's own capture swaps the descriptors for each test and loses what a dying process wrote.
With one file, a child that outlives the test that started it still writes where we read.
"""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

_LIBC = ctypes.CDLL(None)


class Capture:
    def __init__(self, config: pytest.Config, log: Path) -> None:
        _switch_off_pytest_capture(config.pluginmanager)
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
        os.dup2(descriptor, 1)
        os.dup2(descriptor, 2)
        os.close(descriptor)
        # pytest's terminal, which is about to be made, keeps the stream that it finds.
        self._stdout = sys.stdout
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115

    def begin(self) -> None:
        """Call this once pytest's terminal exists."""
        sys.stdout = self._stdout


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError, OSError):
            stream.flush()
    _LIBC.fflush(None)


def _switch_off_pytest_capture(plugins: pytest.PytestPluginManager) -> None:
    """As `--capture=no` does, which comes too late from a plugin. `capfd` still works."""
    if manager := plugins.get_plugin("capturemanager"):
        manager.stop_global_capturing()
        plugins.unregister(manager)
        idle = type(manager)("no")
        idle.start_global_capturing()
        plugins.register(idle, "capturemanager")
