"""Running `trtllm-build`."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from trtllm_gate.checks.failure import CheckFailed


def trtllm_build(
    flags: Sequence[str],
    checkpoint: Path,
    output: Path,
    *,
    log: Path,
    env: Mapping[str, str],
    timeout: float,
) -> None:
    """Build an engine into `output`. What else it writes, a timing cache, lands in `checkpoint`."""
    command = ["trtllm-build", "--checkpoint_dir", str(checkpoint), "--output_dir", str(output)]
    try:
        status = _run([*command, *flags], checkpoint, log, env, timeout)
    except subprocess.TimeoutExpired:
        message = f"trtllm-build did not end within {timeout:g} s"
        raise CheckFailed("build-timeout", message) from None
    except FileNotFoundError:
        raise CheckFailed("build-failed", "trtllm-build is not on PATH") from None
    if status != 0:
        raise CheckFailed("build-failed", f"trtllm-build exited with status {status}")
    if not all((output / name).is_file() for name in ("config.json", "rank0.engine")):
        raise CheckFailed("build-failed", "trtllm-build exited with status 0 but wrote no engine")


def _run(command: list[str], cwd: Path, log: Path, env: Mapping[str, str], timeout: float) -> int:
    with log.open("wb") as file:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        return process.wait(timeout)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
