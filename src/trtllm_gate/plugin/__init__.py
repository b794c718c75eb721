"""The pytest plugin, and what tests and fixtures use of it. docs/harness.md is its manual."""

from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.requirements import not_testable, unsupported
from trtllm_gate.plugin.worker.runtimes import runtime_fixture

__all__ = ["Worker", "not_testable", "runtime_fixture", "unsupported"]

pytest_plugins = [
    f"{__name__}.{name}"
    for name in ("options", "roles", "worker.fixtures", "worker.soak", "user_inputs")
]
