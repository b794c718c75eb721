"""Running a Python script on a target, as if that release were installed."""

import os
import subprocess
import sys
from pathlib import Path

from trtllm_gate.records.run import SOURCE, is_simulator, kind_of
from trtllm_gate.runner.environments.environment import InstallError
from trtllm_gate.runner.environments.provider import provider
from trtllm_gate.simulator import switch
from trtllm_gate.util.errors import InputError


def run_script(target: str, script: Path, cache: Path) -> int:
    """Gives its exit status. `target` is a name from `parse_runtime`."""
    try:
        environment = provider(target, cache)()
    except InstallError as error:
        raise InputError(f"{target} could not be installed: {error}") from None
    command = [environment.python, "-m", __name__, target, str(cache), str(script.absolute())]
    path = f"{Path(environment.python).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    sys.stdout.flush()
    return subprocess.call(command, env=os.environ | {"PATH": path} | environment.variables)


def _become(target: str, cache: str, script: str) -> None:
    """In the target's environment, which alone can tell whether it suits a source tree."""
    variables = switch.environment(target) if is_simulator(target) else {}
    if kind_of(target) == SOURCE:
        from trtllm_gate.plugin.source_target import source_variables

        variables = source_variables(target, Path(cache))
    os.execve(sys.executable, [sys.executable, script], os.environ | variables)


if __name__ == "__main__":
    try:
        _become(*sys.argv[1:])
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
