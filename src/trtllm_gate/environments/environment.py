"""An environment that is ready to run the suite."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from trtllm_gate.children import run_attached

# Not `-m pytest`, under which a tensorrt_llm checkout in the user's folder would be imported.
_PYTEST = (
    "import sys; sys.path = [p for p in sys.path if p]; import pytest; sys.exit(pytest.main())"
)


class InstallError(Exception):
    """An environment could not be made. The message gives the cause."""


@dataclass(frozen=True)
class Environment:
    """By default, the one that we run in."""

    python: str = sys.executable
    variables: dict[str, str] = field(default_factory=dict)

    def pytest(self, arguments: Sequence[str], timeout: float | None = None) -> int:
        command = [self.python, "-c", _PYTEST, *arguments]
        return run_attached(command, os.environ | self.variables, timeout)


def in_front(variable: str, *entries: object) -> dict[str, str]:
    """A search path from our own environment, with `entries` before the rest."""
    joined = os.pathsep.join(str(e) for e in (*entries, os.environ.get(variable)) if e)
    return {variable: joined} if joined else {}
