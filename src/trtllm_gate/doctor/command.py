"""`trtllm-gate doctor [TARGET]`"""

import argparse
import sys
import textwrap
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from trtllm_gate.cache.location import cache_root
from trtllm_gate.cache.runs import new_run_folder
from trtllm_gate.doctor import machine
from trtllm_gate.doctor.machine import UnfitError
from trtllm_gate.doctor.mpi import check_mpi
from trtllm_gate.doctor.rehearsal import Rehearsal
from trtllm_gate.environments.choice import provider
from trtllm_gate.environments.environment import Environment, InstallError, in_front
from trtllm_gate.environments.host import survey
from trtllm_gate.errors import ExitStatus, InputError
from trtllm_gate.gate.options import TARGETS
from trtllm_gate.gate.session import Session
from trtllm_gate.targets import INSTALLED, is_simulator, parse_runtime, version_of

_NOT_NEEDED = "not checked: the simulator does without"
_WIDTH = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"{TARGETS} (default: {INSTALLED})"
    parser.add_argument("target", nargs="?", default=INSTALLED, metavar="TARGET", help=text)


def run(args: argparse.Namespace) -> ExitStatus:
    target = parse_runtime(args.target)
    if not all(_report(name, check) for name, check in _Visit(target).checks().items()):
        return ExitStatus.BLOCKED
    subject = "the suite on the simulator (SIMULATED)" if is_simulator(target) else "the suite"
    print(f"\nThis machine can run {subject}.")
    return ExitStatus.PASS


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        found = check()
    except UnfitError as error:
        finding = textwrap.indent(str(error), " " * (_WIDTH + 6)).lstrip()
        print(f"FAIL  {name:{_WIDTH}}{finding}\n\nTo mend it: {error.remedy}")
        return False
    mark = "--" if found.startswith("not checked") else "ok"
    print(f"{mark:6}{name:{_WIDTH}}{found}", flush=True)
    return True


class _Visit:
    def __init__(self, target: str) -> None:
        self._target, self._cache = target, cache_root()

    def checks(self) -> dict[str, Callable[[], str]]:
        hardware: dict[str, Callable[[], str]] = {
            "driver": machine.check_driver,
            "GPU memory": machine.check_gpu_memory,
            "MPI": lambda: check_mpi(self._environment_for_mpi()),
        }
        if is_simulator(self._target):
            hardware = dict.fromkeys(hardware, lambda: _NOT_NEEDED)
        return {
            "Python": self._check_python,
            **hardware,
            "disk": lambda: machine.check_disk(self._cache),
            "import": lambda: self._rehearsal.check_import(),
            "build": lambda: self._rehearsal.check_build(),
            "request": lambda: self._rehearsal.check_request(),
        }

    def _check_python(self) -> str:
        if is_simulator(self._target):
            return f"{sys.version.split()[0]} at {sys.executable}"
        if self._own_python is None:
            return "not checked: uv finds or fetches the one that this release needs"
        return machine.check_python(survey(Path(self._own_python)))

    @property
    def _own_python(self) -> str | None:
        """The interpreter of an environment that exists already."""
        if version_of(self._target) or self._target.endswith(".whl"):
            return None
        return sys.executable if self._target == INSTALLED else self._target

    def _environment_for_mpi(self) -> Environment:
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
    def _rehearsal(self) -> Rehearsal:
        return Rehearsal(Session(self._target, self._environment), new_run_folder(self._cache))
