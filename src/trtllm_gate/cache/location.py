"""Where the cache is."""

import os
from pathlib import Path

VARIABLE = "TRTLLM_GATE_CACHE"


def cache_root(chosen: str | None = None) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "trtllm-gate")
    return Path(chosen or os.environ.get(VARIABLE) or default).expanduser()
