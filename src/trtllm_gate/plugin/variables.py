"""The environment variables that make a process, and its children, import the chosen target."""

import os
import sysconfig
from pathlib import Path

import pytest

from trtllm_gate.records.run import SIMULATOR, SOURCE, kind_of
from trtllm_gate.simulator import switch as simulator
from trtllm_gate.targets import for_every_runtime, usable_cores


def patch_for(config: pytest.Config) -> pytest.MonkeyPatch:
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    return patch


def export(patch: pytest.MonkeyPatch, target: str, workers: int, cache: Path) -> list[str]:
    """Set the variables that children inherit. Returns what goes in front of their `sys.path`.

    They need that too, since xdist gives workers the controller's `sys.path`.
    """
    patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    patch.setenv("PYTHONUNBUFFERED", "1")  # or a child's error would reach the log a test too late
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, usable_cores() // workers))
    patch.setenv("OMP_NUM_THREADS", threads)
    for name, value in for_every_runtime().items():
        patch.setenv(name, value)
    variables = _variables(target, cache)
    for name, value in variables.items():
        patch.setenv(name, value)
    return [entry for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]


def _variables(target: str, cache: Path) -> dict[str, str]:
    if kind_of(target) == SIMULATOR:
        return simulator.environment(target)
    if kind_of(target) == SOURCE:
        from trtllm_gate.plugin.source_target import source_variables  # loads the C++ grammar

        return source_variables(target, cache)
    return {}
