"""The environment in which the probe and the workers find the chosen runtime."""

import os
import sysconfig

import pytest

from trtllm_gate.errors import InputError
from trtllm_gate.simulator import switch
from trtllm_gate.targets import INSTALLED, is_simulator, usable_cores


def canonical_target(config: pytest.Config) -> str:
    target: str = config.getoption("runtime")
    if target != INSTALLED and not is_simulator(target):
        raise InputError(f"--runtime takes 'installed' or a 'sim' target, not {target!r}")
    return target if target == INSTALLED else switch.canonical(target)


def patch_for(config: pytest.Config) -> pytest.MonkeyPatch:
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    return patch


def export(patch: pytest.MonkeyPatch, target: str, workers: int) -> list[str]:
    """Set the variables that children inherit. Returns what goes in front of their `sys.path`.

    They need that too, since xdist gives workers the controller's `sys.path`.
    """
    patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    patch.setenv("PYTHONUNBUFFERED", "1")  # or a child's error would reach the log a test too late
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, usable_cores() // workers))
    patch.setenv("OMP_NUM_THREADS", threads)
    variables = {} if target == INSTALLED else switch.environment(target)
    for name, value in variables.items():
        patch.setenv(name, value)
    return [entry for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
