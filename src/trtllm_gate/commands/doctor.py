"""`trtllm-gate doctor [TARGET]`

It stops at the first check that fails, says how to mend it, and exits with 1. doctor_checks.py has
the checks of the machine. After those it imports the release, builds the tiny Llama without the
cache, and sends one request through `LLM` on each backend that the release has.
"""

import argparse
import shutil
import sys
import textwrap
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from trtllm_gate.commands import doctor_checks
from trtllm_gate.commands.doctor_checks import WARNING, UnfitError, check_mpi
from trtllm_gate.commands.options import TARGETS
from trtllm_gate.records.run import (
    INSTALLED,
    REAL,
    SIMULATOR,
    SOURCE,
    Attempt,
    Outcome,
    Run,
    kind_of,
)
from trtllm_gate.records.signatures import MISSING_LIBRARY, THIRD_PARTY
from trtllm_gate.runner.environments.environment import Environment, InstallError, in_front
from trtllm_gate.runner.environments.interpreter import survey
from trtllm_gate.runner.environments.provider import provider
from trtllm_gate.runner.pytest_process import QUIETLY, PytestProcess
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.folders import reserve_files
from trtllm_gate.storage.prune import new_run_folder
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.targets import parse_runtime, version_of
from trtllm_gate.util.errors import ExitStatus, InputError

_NOT_NEEDED = "not checked: this target does without"
_WIDTH = 15
_SUBJECTS = {
    REAL: "the suite",
    SOURCE: "the suite on this release's Python (SOURCE, NO GPU)",
    SIMULATOR: "the suite on the simulator (SIMULATED)",
}

_TEST = "tests/sampling/test_llm.py::test_hot_outputs_differ"
_REMEDIES = {
    "no-gpu": "The driver may be too old for torch's CUDA: compare `nvidia-smi` with"
    " `torch.version.cuda`, and upgrade the driver or install torch for that CUDA.",
    "out-of-memory": "Stop what `nvidia-smi` lists, or choose another GPU.",
    "disk-full": "Run `trtllm-gate cache prune`, or free some space.",
    MISSING_LIBRARY: "Do as the message above says.",
    THIRD_PARTY: "Do as the message above says.",
    "api-mismatch": "This release rejects a call of ours. Upgrade trtllm-gate, or report it.",
}
_IMPORT = (
    "The release itself fails to import. `trtllm-gate explain` names a known cause in the text"
    " above."
)


class SmokeRun:
    def __init__(self, session: PytestProcess, folder: Path) -> None:
        """The engine cache is a new one, or nothing would be built."""
        self._folder, engines = folder, folder / "cache"
        reserve_files(folder, [engines.name])
        arguments = [str(suite_root() / _TEST), "-k", "n1", f"--gate-cache={engines}"]
        try:
            self._run: Run = session.run(folder, [*arguments, *QUIETLY])
        finally:
            shutil.rmtree(engines, ignore_errors=True)

    def check_import(self) -> str:
        for problem in self._run.problems:
            raise UnfitError(problem.message, _REMEDIES.get(problem.signature, _IMPORT))
        assert self._run.runtime  # a run without one has a problem
        return f"{self._run.runtime.version} on {self._run.runtime.gpu}"

    def check_build(self) -> str:
        if self._run.builds:
            return f"{self._run.builds[0].name} in {self._run.builds[0].seconds:.1f} s"
        if self._run.runtime and "trtllm-build" not in self._run.runtime.capabilities:
            return "not checked: this release builds no engines"
        raise self._failure(backend="tensorrt")

    def check_request(self) -> str:
        attempts = self._run.decisive().values()
        passed = [it.details.get("backend", "?") for it in attempts if it.outcome is Outcome.PASSED]
        if not passed or not self._run.complete or any(it.outcome.failing for it in attempts):
            raise self._failure()
        return f"answered on {' and '.join(passed)}"

    def _failure(self, backend: str = "") -> UnfitError:
        attempts = [it for test, it in self._run.decisive().items() if backend in test]
        nothing = Attempt(Outcome.SKIPPED, message="the test did not run")
        attempt = next((it for it in attempts if it.outcome.failing), nothing)
        logs = f"Read the logs in {self._folder}; `trtllm-gate explain LOG` names a known cause."
        return UnfitError(attempt.message, _REMEDIES.get(attempt.signature, logs))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"{TARGETS} (default: {INSTALLED})"
    parser.add_argument("target", nargs="?", default=INSTALLED, metavar="TARGET", help=text)


def run(args: argparse.Namespace) -> ExitStatus:
    target = parse_runtime(args.target)
    if not all(_report(name, check) for name, check in _Checklist(target).checks().items()):
        return ExitStatus.BLOCKED
    print(f"\nThis machine can run {_SUBJECTS[kind_of(target)]}.")
    return ExitStatus.PASS


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        found = check()
    except UnfitError as error:
        finding = textwrap.indent(str(error), " " * (_WIDTH + 6)).lstrip()
        print(f"FAIL  {name:{_WIDTH}}{finding}\n\nTo mend it: {error.remedy}")
        return False
    mark = "--" if found.startswith("not checked") else "ok"
    if found.startswith(WARNING):
        mark, found = "WARN", found.removeprefix(WARNING)
    print(f"{mark:6}{name:{_WIDTH}}{found}", flush=True)
    return True


class _Checklist:
    def __init__(self, target: str) -> None:
        self._target, self._cache = target, cache_root()

    def checks(self) -> dict[str, Callable[[], str]]:
        hardware: dict[str, Callable[[], str]] = {
            "driver": doctor_checks.check_driver,
            "GPU memory": doctor_checks.check_gpu_memory,
            "shared memory": doctor_checks.check_shared_memory,
            "nvcc": doctor_checks.check_nvcc,
            "git": self._check_git,
            "libpython": lambda: doctor_checks.check_libpython(
                survey(Path(self._bare_environment().python))
            ),
            "MPI": lambda: check_mpi(self._bare_environment()),
        }
        if kind_of(self._target) != REAL:
            hardware = dict.fromkeys(hardware, lambda: _NOT_NEEDED)
        return {
            "Python": self._check_python,
            **hardware,
            "disk": lambda: doctor_checks.check_disk(self._cache),
            "import": lambda: self._smoke_run.check_import(),
            "build": lambda: self._smoke_run.check_build(),
            "request": lambda: self._smoke_run.check_request(),
        }

    def _check_python(self) -> str:
        if kind_of(self._target) != REAL:
            return f"{sys.version.split()[0]} at {sys.executable}"
        if self._own_python is None:
            return "not checked: uv finds or fetches the one that this release needs"
        return doctor_checks.check_python(survey(Path(self._own_python)))

    def _check_git(self) -> str:
        if self._own_python:
            return "not checked: TensorRT-LLM is installed already"
        return doctor_checks.check_git()

    @property
    def _own_python(self) -> str | None:
        """The interpreter of an environment that exists already."""
        if version_of(self._target) or self._target.endswith(".whl"):
            return None
        return sys.executable if self._target == INSTALLED else self._target

    def _bare_environment(self) -> Environment:
        """A version or a wheel is installed here. Nothing is added to the user's environment."""
        if self._own_python is None:
            return self._environment
        return Environment(self._own_python, in_front("PATH", Path(self._own_python).parent))

    @cached_property
    def _environment(self) -> Environment:
        try:
            return provider(self._target, self._cache)()
        except InputError as error:
            raise UnfitError("the target is not there", str(error)) from error
        except InstallError as error:
            remedy = "Check pip's index settings and the disk, or pin a package in UV_CONSTRAINT."
            raise UnfitError(f"{self._target} could not be installed: {error}", remedy) from error

    @cached_property
    def _smoke_run(self) -> SmokeRun:
        return SmokeRun(PytestProcess(self._target, self._environment), new_run_folder(self._cache))
