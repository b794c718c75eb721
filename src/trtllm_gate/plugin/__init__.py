"""The pytest plugin, and what tests and fixtures use of it. docs/harness.md is its manual."""

from trtllm_gate.plugin.requirements import unsupported
from trtllm_gate.plugin.runtimes import runtime_fixture
from trtllm_gate.plugin.worker import Worker

__all__ = ["Worker", "runtime_fixture", "unsupported"]

pytest_plugins = [f"{__name__}.{name}" for name in ("options", "roles", "fixtures", "soak", "own")]
