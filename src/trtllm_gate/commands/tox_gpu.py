"""`tox -e gpu`: pytest on the TensorRT-LLM that the user has, which tox's environment hides."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from trtllm_gate.runner.environments.environment import InstallError
from trtllm_gate.runner.environments.interpreter import Interpreter, survey
from trtllm_gate.runner.environments.overlay import overlay
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.util.errors import ExitStatus, InputError

_NONE = (
    "no Python on PATH has TensorRT-LLM. Work in NVIDIA's container, activate the environment that"
    ' has it, or make one with `pip install ".[gpu]"`.'
    " To try the suite without it, use the simulator: `tox -e sim`."
)


def main(arguments: Sequence[str]) -> int:
    try:
        host = _find_host()
        print(f"trtllm-gate: using the TensorRT-LLM of {host.python}", flush=True)
        return overlay(host, cache_root()).pytest(arguments)
    except (InputError, InstallError) as error:
        print(f"trtllm-gate: error: {error}", file=sys.stderr)
        return ExitStatus.BAD_INPUT
    except KeyboardInterrupt:
        return ExitStatus.INCONCLUSIVE


def _find_host() -> Interpreter:
    for python in dict.fromkeys(_interpreters()):
        with suppress(InputError):
            if (host := survey(python)).has_runtime:
                return host
    raise InputError(_NONE)


def _interpreters() -> Iterator[Path]:
    """Those on PATH, then the one that runs tox. Ours is last: it sees PYTHONPATH but no torch."""
    ours = Path(sys.executable)
    for folder in os.get_exec_path():
        found = shutil.which("python3", path=folder) or shutil.which("python", path=folder)
        if found and Path(folder) != ours.parent:
            yield Path(found)
    with suppress(psutil.Error, IndexError):
        if (parent := Path(psutil.Process(os.getppid()).cmdline()[0])).name.startswith("python"):
            yield parent
    yield ours


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
