"""An environment that is ready to run the suite."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

# Not `-m pytest`, under which a tensorrt_llm checkout in the user's folder would be imported.
_PYTEST = (
    "import sys; sys.path = [p for p in sys.path if p]; import pytest; sys.exit(pytest.main())"
)

_PR_SET_PDEATHSIG = 1


class InstallError(Exception):
    """An environment could not be made. The message gives the cause."""


@dataclass(frozen=True)
class Environment:
    """By default, the one that we run in."""

    python: str = sys.executable
    variables: dict[str, str] = field(default_factory=dict)

    def pytest(
        self, arguments: Sequence[str], timeout: float | None = None, output: int | None = None
    ) -> int:
        """Run pytest on our terminal, and give its exit status. At `timeout` it is interrupted.

        It prints to the file descriptor `output`, if there is one.
        """
        command = [self.python, "-c", _PYTEST, *arguments]
        env = os.environ | self.variables
        sys.stdout.flush()
        with (
            subprocess.Popen(
                command, env=env, stdout=output, stderr=output, preexec_fn=die_with_parent
            ) as process,
            _passing_on_sigterm(process),
        ):
            try:
                return process.wait(timeout)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                _let_it_finish(process)
                return process.wait()
            except KeyboardInterrupt:
                _let_it_finish(process)
                raise


def in_front(variable: str, *entries: object) -> dict[str, str]:
    """A search path from our own environment, with `entries` before the rest."""
    joined = os.pathsep.join(str(e) for e in (*entries, os.environ.get(variable)) if e)
    return {variable: joined} if joined else {}


@contextmanager
def _passing_on_sigterm(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """CI cancels a job with SIGTERM. If we died of it, the child would be killed unsaved."""

    def pass_on(*_: object) -> None:
        process.terminate()
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, pass_on)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def die_with_parent() -> None:
    """For `preexec_fn`. If the child is pytest, its workers' watchdogs then end the rest."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _let_it_finish(process: "subprocess.Popen[bytes]") -> None:
    """It has had a Ctrl-C, as from our terminal, and a second one would cut its clean-up short."""
    for nudge in (signal.SIGINT, signal.SIGKILL):
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.send_signal(nudge)
