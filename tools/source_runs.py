"""Running the suite on a tree's own Python, in the environment that the gate makes for it."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from trtllm_gate.records.run import Run, load_run
from trtllm_gate.runner.environments.source import for_source
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.suite import suite_root


def run_on_source(tree: Path, folder: Path, arguments: Sequence[str]) -> tuple[int, Run]:
    """Gives pytest's exit status and the record. Its output is in `folder`/pytest.log."""
    environment = for_source(str(tree), cache_root())
    options = [f"--runtime=source:{tree}", f"--run-dir={folder / 'run'}", "-q"]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "pytest.log").open("wb") as log:
        status = subprocess.call(
            [environment.python, "-m", "pytest", "-p", "no:cacheprovider", *options, *arguments],
            cwd=suite_root(),
            # Several of these run at once, and each would otherwise take every core.
            env={"OMP_NUM_THREADS": "1", **os.environ, **environment.variables},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    return status, load_run(folder / "run")
