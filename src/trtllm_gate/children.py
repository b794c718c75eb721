"""Child processes that do not outlive the command that started them."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

_PR_SET_PDEATHSIG = 1


def run_attached(command: Sequence[str], env: Mapping[str, str], timeout: float | None) -> int:
    """Run `command` on our terminal, and give its exit status. At `timeout` it is interrupted."""
    sys.stdout.flush()
    with subprocess.Popen(command, env=env, preexec_fn=die_with_parent) as process:
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            _let_it_finish(process)
            return process.wait()
        except KeyboardInterrupt:
            _let_it_finish(process)
            raise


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
