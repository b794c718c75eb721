"""What the NVIDIA driver says about this machine's GPUs. It needs no torch."""

import subprocess
from dataclasses import dataclass

_FIELDS = "index,uuid,driver_version,memory.free,name"
_TIMEOUT = 60


class NoDriverError(Exception):
    """The driver gave no list of GPUs. The message says what happened."""


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    driver: str
    free_mib: int | None  # None where the GPU shares the host's memory, or is partitioned
    name: str


def list_gpus() -> list[Gpu]:
    """One or more, whatever CUDA_VISIBLE_DEVICES says."""
    output = _ask(_FIELDS)
    rows = [row for line in output.splitlines() if len(row := line.split(", ", 4)) == 5]
    if not rows:
        raise NoDriverError(f"nvidia-smi lists no GPU: {output.strip()[:300]}")
    return [
        Gpu(index, uuid, driver, int(free) if free.isdigit() else None, name)
        for index, uuid, driver, free, name in rows
    ]


def compute_capability() -> float:
    """The highest of this machine's GPUs, or 0 if the driver does not tell."""
    try:
        return max(map(float, _ask("compute_cap").split()), default=0.0)
    except (NoDriverError, ValueError):
        return 0.0


def _ask(fields: str) -> str:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_TIMEOUT, check=False)
    except OSError as error:
        raise NoDriverError(f"nvidia-smi does not start: {error.strerror}") from error
    except subprocess.TimeoutExpired:
        raise NoDriverError(f"nvidia-smi did not answer within {_TIMEOUT} s") from None
    return (done.stdout + done.stderr).decode(errors="replace")
