"""Run folders in the cache, for commands that were given none."""

import time
import uuid
from contextlib import suppress
from pathlib import Path

from trtllm_gate.cache.entries import RUNS, runs
from trtllm_gate.cache.leases import lease
from trtllm_gate.errors import InputError

_KEEP_SECONDS = 7 * 24 * 3600


def new_run_folder(cache: Path) -> Path:
    """A name for a new folder, leased to this process. Those older than a week are removed."""
    for item in runs(cache):
        if time.time() - item.used > _KEEP_SECONDS:
            with suppress(OSError):
                item.remove()
    folder = cache.absolute() / RUNS / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    try:
        lease(folder)
    except OSError as error:
        raise InputError(f"cannot write to {cache}: {error.strerror}") from error
    return folder
