"""Finding what an upgrade breaks from source alone.

`sources` opens a release and `api` reads it. `scan` finds the uses in a user's files, without
knowing any release. `judge` tries each use on both releases, and `output` prints the differences.
"""

from trtllm_gate.preflight.api.model import REQUIRED, Computed
from trtllm_gate.preflight.sources.open import load_api

__all__ = ["REQUIRED", "Computed", "load_api"]
