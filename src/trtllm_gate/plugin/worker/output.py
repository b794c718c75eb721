"""Getting all that the tests print, native code and children included, into the worker's log."""

import ctypes
import faulthandler
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest

from trtllm_gate.plugin.capture import switch_off_capture
from trtllm_gate.plugin.worker.fixtures import WORKER
from trtllm_gate.watchdog.tee import Tee

_LIBC = ctypes.CDLL(None)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError, OSError):
            stream.flush()
    _LIBC.fflush(None)


@contextmanager
def _redirected(descriptor: int, target: int) -> Iterator[None]:
    flush()
    saved = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        flush()
        os.dup2(saved, descriptor)
        os.close(saved)


class RedirectedOutput:
    """In a worker. Its output goes straight to the log, which is still there after a crash."""

    def __init__(self, config: pytest.Config, log: Path, has_terminal: bool) -> None:
        self._has_terminal = has_terminal
        self._on_terminal = ExitStack()
        switch_off_capture(config)
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        # pytest's reporter, which is about to be made, keeps the stream that it finds.
        self._stdout = sys.stdout
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115

    def pytest_sessionstart(self) -> None:
        sys.stdout = self._stdout
        faulthandler.enable(file=2)

    def pytest_enter_pdb(self, config: pytest.Config) -> None:
        """At a `breakpoint()`, the worker uses the controller's terminal until the test ends."""
        __tracebackhide__ = True
        if not (self._has_terminal and self._take_terminal()):
            pytest.fail("breakpoint() has no terminal in this worker: use plain pytest with -n 0")
        config.stash[WORKER].clock.switch_off()
        print("\ntrtllm-gate: at a breakpoint. From here on no watchdog enforces the deadlines.")

    def pytest_runtest_logfinish(self) -> None:
        self._on_terminal.close()

    def _take_terminal(self) -> bool:
        try:
            for descriptor, mode in ((0, "rb"), (1, "ab")):
                with Path(f"/proc/{os.getppid()}/fd/{descriptor}").open(mode, buffering=0) as file:
                    self._on_terminal.enter_context(_redirected(descriptor, file.fileno()))
        except OSError:
            self._on_terminal.close()
            return False
        return True


class CopiedOutput:
    """In one process. pytest captures or shows the output as usual, and the log gets a copy."""

    def __init__(self, config: pytest.Config, log: Path) -> None:
        self._log, self._method = log, config.getoption("capture", "no")
        self._manager: Any = config.pluginmanager.get_plugin("capturemanager")
        self._tee, self._through_tee = None, ExitStack()
        if self._method != "fd":
            self._tee = Tee(log)
            config.add_cleanup(self._tee.close)
            for descriptor, pipe in self._tee.inputs.items():
                self._through_tee.enter_context(_redirected(descriptor, pipe))

    @pytest.hookimpl(wrapper=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> Generator[None]:
        """Importing the runtime starts MPI's daemon, which keeps the descriptors that it finds."""
        if self._method != "fd" or not isinstance(collector, pytest.Session):
            return (yield)
        self._manager.resume_global_capture()
        try:
            return (yield)
        finally:
            self._manager.suspend_global_capture()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        flush()
        if self._tee:
            self._tee.catch_up()
        if self._method in ("fd", "sys"):
            titles = (f"Captured stdout {report.when}", f"Captured stderr {report.when}")
            with self._log.open("a", encoding="utf-8", errors="replace") as log:
                log.writelines(text for title, text in report.sections if title in titles)
        return report

    def pytest_enter_pdb(self) -> None:
        """Editing the debugger's command line needs the terminal itself."""
        self._stop_copying()

    def pytest_sessionfinish(self) -> None:
        self._stop_copying()

    def _stop_copying(self) -> None:
        self._through_tee.close()
        if self._tee:
            self._tee.catch_up()
