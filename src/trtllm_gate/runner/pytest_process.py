"""One pytest process, in a target's environment, into a run folder."""

import os
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from trtllm_gate.records.run import FILE_NAME, INSTALLED, REAL, Run, kind_of, load_run, save_run
from trtllm_gate.runner.environments.environment import Environment
from trtllm_gate.runner.progress import PytestOutput, showing_progress
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.folders import RUN_FILES, reserve_files
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.targets import usable_cores
from trtllm_gate.util.console import warn
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.pytest_options import OWN_OPTIONS

JUNIT = "junit.xml"
PYTEST_LOG = "pytest.log"
QUIETLY = ("-qq", "--no-header", "--no-summary")

_PYTEST_USAGE_ERROR = 4

_ROUND = "TRTLLM_GATE_ROUND"

_WORKERS = 4
_OURS = ("--runtime", "--run-dir", "--rootdir", "-c")
# Their values are never the suite's paths, even when they look like one.
_TAKE_TEXT = ("-k", "-m", "--deselect", *OWN_OPTIONS)
_TAKE_PATHS = ("--ignore", "--ignore-glob")
# Whoever passes one of these wants to see what pytest prints.
_SHOW_OUTPUT = ("-v", "-s", "-r", "-h", "--verbose", "--tb", "--durations", "--co", "--help")


@dataclass(frozen=True)
class PytestProcess:
    target: str
    environment: Environment
    verbose: bool = False
    """Whether pytest's output goes to the terminal, as well as to its log."""
    progress: bool = False

    def run(self, folder: Path, arguments: Sequence[str], timeout: float | None = None) -> Run:
        """After `timeout` seconds pytest is interrupted, and the run is incomplete."""
        folder = folder.absolute()
        reserve_files(folder, (*RUN_FILES, JUNIT, PYTEST_LOG))
        arguments = [*self._own_arguments(folder), *arguments]
        progress = showing_progress(folder) if self.progress else nullcontext()
        try:
            with progress, closing(PytestOutput(folder / PYTEST_LOG, self.verbose)) as output:
                status = self.environment.pytest(arguments, timeout, output.descriptor)
        finally:
            run = self._finish(folder)
        if run is None or (status == _PYTEST_USAGE_ERROR and not run.complete):
            if not self.verbose:
                warn(f"pytest said:\n{''.join(output.last_lines).strip()}")
            raise InputError(f"pytest ran no tests (exit status {status}); its message is above")
        return run

    def in_round(self, number: int) -> "PytestProcess":
        """For repeats and retries, from 2. A test can vary its input by the number."""
        variables = self.environment.variables | {_ROUND: str(number)}
        return replace(self, environment=replace(self.environment, variables=variables))

    def _own_arguments(self, folder: Path) -> list[str]:
        return [
            *("-c", str(suite_root() / "pyproject.toml"), "-p", "no:cacheprovider"),
            f"--runtime={INSTALLED if kind_of(self.target) == REAL else self.target}",
            "--gate-workers",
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
                if not Path(file := path.partition("::")[0]).exists():
                    raise InputError(f"the suite has no {file}")
                selects = True
        arguments.append(argument)
    # A later option replaces an earlier one, so the user's -n wins.
    workers = f"--numprocesses={min(_WORKERS, usable_cores())}"
    everything = [] if selects else [str(root / "tests")]
    return [workers, *everything, *arguments]


def asks_for_output(given: Sequence[str]) -> bool:
    return any(word.startswith(_SHOW_OUTPUT) for word in given)


def cache_of(given: Sequence[str]) -> Path:
    """The cache that pytest will use under these arguments."""
    chosen = [word.partition("=")[2] for word in given if word.startswith("--gate-cache=")]
    return cache_root(chosen[-1] if chosen else None)


def _in_suite(root: Path, argument: str) -> str | None:
    name, separator, test = argument.partition("::")
    path = Path(os.path.normpath(root / name))
    return f"{path}{separator}{test}" if path.is_relative_to(root / "tests") else None
