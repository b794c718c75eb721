"""Running `trtllm-build`."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.util.logs import KEPT_LOG_BYTES, excerpt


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
    with _redacted_into(log) as output:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            return process.wait(timeout)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def _redacted_into(log: Path) -> Iterator[int]:
    """A file for a command's output, which afterwards goes to `log` without its secrets.

    The raw output has no name on disk, so that being killed leaves no secret behind.
    """
    with tempfile.TemporaryFile() as file:
        raw = Path(f"/dev/fd/{file.fileno()}")
        try:
            yield file.fileno()
        finally:
            log.write_text(excerpt(raw, 0, raw.stat().st_size, KEPT_LOG_BYTES), encoding="utf-8")
