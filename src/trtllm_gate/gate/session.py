"""One pytest process, in a target's environment, into a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.environments.environment import Environment
from trtllm_gate.errors import InputError
from trtllm_gate.folders import RUN_FILES, claim
from trtllm_gate.record import FILE_NAME, Run, load_run, save_run
from trtllm_gate.suite_files import suite_root
from trtllm_gate.targets import INSTALLED, is_simulator

JUNIT = "junit.xml"
QUIETLY = ("-qq", "--no-header", "--no-summary")

_PYTEST_USAGE_ERROR = 4


@dataclass(frozen=True)
class Session:
    target: str
    environment: Environment

    def run(self, folder: Path, arguments: Sequence[str], timeout: float | None = None) -> Run:
        """After `timeout` seconds pytest is interrupted, and the run is incomplete."""
        folder = folder.absolute()
        claim(folder, (*RUN_FILES, JUNIT))
        try:
            status = self.environment.pytest([*self._own_arguments(folder), *arguments], timeout)
        finally:
            run = self._finish(folder)
        if run is None or (status == _PYTEST_USAGE_ERROR and not run.complete):
            raise InputError(f"pytest ran no tests (exit status {status}); its message is above")
        return run

    def _own_arguments(self, folder: Path) -> list[str]:
        return [
            *("-c", str(suite_root() / "pyproject.toml"), "-p", "no:cacheprovider"),
            f"--runtime={self.target if is_simulator(self.target) else INSTALLED}",
            f"--run-dir={folder}",
            f"--junitxml={folder / JUNIT}",
        ]

    def _finish(self, folder: Path) -> Run | None:
        """To pytest every real runtime is `installed`."""
        if not (folder / FILE_NAME).exists():
            return None
        run = load_run(folder)
        if run.target != self.target:
            run.target = self.target
            save_run(run, folder)
        return run
