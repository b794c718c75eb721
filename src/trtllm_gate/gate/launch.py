"""Running the suite in a pytest process of its own, into a run folder."""

import ctypes
import importlib.util
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from trtllm_gate.errors import InputError
from trtllm_gate.folders import RUN_FILES, claim
from trtllm_gate.gate.pytest_args import suite_arguments
from trtllm_gate.preflight import snapshot
from trtllm_gate.probe import NOT_INSTALLED, is_installed
from trtllm_gate.record import FILE_NAME, Run, load_run
from trtllm_gate.suite_files import suite_root
from trtllm_gate.targets import INSTALLED

_JUNIT = "junit.xml"
_PYTEST_USAGE_ERROR = 4
_PR_SET_PDEATHSIG = 1
# Not `-m pytest`, under which a tensorrt_llm checkout in the user's folder would be imported.
_PYTEST = (
    "import sys; sys.path = [p for p in sys.path if p]; import pytest; sys.exit(pytest.main())"
)


class Launch:
    """Making one checks what can be checked before a long run."""

    def __init__(self, target: str, folder: Path, pytest_args: Sequence[str]) -> None:
        if not all(map(importlib.util.find_spec, ("pytest", "xdist"))):
            raise InputError('running the suite needs its extra: pip install "trtllm-gate[suite]"')
        if target == INSTALLED and not is_installed():
            raise InputError(NOT_INSTALLED)
        self._target, self.folder = target, folder.absolute()
        self._arguments = suite_arguments(suite_root(), pytest_args)

    def make_room(self) -> None:
        claim(self.folder, (*RUN_FILES, _JUNIT, snapshot.FILE_NAME))

    def run(self) -> Run:
        self.make_room()
        status = _wait(self._command())
        recorded = (self.folder / FILE_NAME).exists()
        run = load_run(self.folder) if recorded else None
        if run is None or (status == _PYTEST_USAGE_ERROR and not run.complete):
            raise InputError(f"pytest ran no tests (exit status {status}); its message is above")
        if run.runtime and not run.runtime.simulated:
            self._save_api(Path(run.runtime.package_dir))
        return run

    def _command(self) -> list[str]:
        ours = [f"--runtime={self._target}", f"--run-dir={self.folder}"]
        ours += [f"--junitxml={self.folder / _JUNIT}", "-p", "no:cacheprovider"]
        return [sys.executable, "-c", _PYTEST, *ours, *self._arguments]

    def _save_api(self, package_dir: Path) -> None:
        try:
            snapshot.save_api(package_dir, self.folder)
        except Exception as error:  # an extra, which is never worth a finished run
            print(f"trtllm-gate: warning: the API was not saved: {error}", file=sys.stderr)


def _wait(command: list[str]) -> int:
    sys.stdout.flush()
    before_exec = _die_with_parent if sys.platform == "linux" else None
    with subprocess.Popen(command, preexec_fn=before_exec) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            _let_it_finish(process)
            raise


def _let_it_finish(process: "subprocess.Popen[bytes]") -> None:
    """A terminal's Ctrl-C has reached pytest too, and a second one would cut its clean-up short."""
    for nudge in (signal.SIGINT, signal.SIGKILL):
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.send_signal(nudge)


def _die_with_parent() -> None:
    """The workers' watchdogs then notice that pytest has gone, and end the rest."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
