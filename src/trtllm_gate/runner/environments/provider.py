"""From a target to its environment."""

import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path

from trtllm_gate.records.run import INSTALLED, SOURCE, SOURCE_PREFIX, is_simulator, kind_of
from trtllm_gate.runner.environments.environment import Environment
from trtllm_gate.targets import NOT_INSTALLED, is_installed, version_of
from trtllm_gate.util.errors import InputError


def provider(target: str, cache: Path) -> Callable[[], Environment]:
    """Refuse at once a `target` that cannot work. The function does the slow part, installing."""
    if target == INSTALLED and not is_installed():
        raise InputError(NOT_INSTALLED)
    if target == INSTALLED or is_simulator(target):
        if not all(map(importlib.util.find_spec, ("pytest", "xdist"))):
            raise InputError('running the suite needs its extra: pip install "trtllm-gate[suite]"')
        return Environment
    # Only here, since they take a third of every command's start-up.
    from trtllm_gate.runner.environments.interpreter import survey
    from trtllm_gate.runner.environments.overlay import overlay
    from trtllm_gate.runner.environments.release import for_version, for_wheel
    from trtllm_gate.runner.environments.source import for_source

    if kind_of(target) == SOURCE:
        return partial(for_source, target.removeprefix(SOURCE_PREFIX), cache)
    if version := version_of(target):
        return partial(for_version, version, cache)
    if target.endswith(".whl"):
        return partial(for_wheel, Path(target), cache)
    host = survey(Path(target))
    if not host.has_runtime:
        raise InputError(f"TensorRT-LLM is not installed for {target}")
    return partial(overlay, host, cache)
