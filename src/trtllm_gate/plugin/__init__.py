"""The pytest plugin, and what tests and fixtures use of it. docs/harness.md is its manual."""

import pytest

from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.runtimes import runtime_fixture
from trtllm_gate.testkit.outcomes import not_testable, unsupported

__all__ = ["Worker", "not_testable", "runtime_fixture", "unsupported"]


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """For each name in a `pytest_plugins`, pytest would read every package's entry points."""
    for name in (
        "options",
        "roles",
        "worker.fixtures",
        "worker.soak",
        "user_inputs",
        "service_scope",
    ):
        pluginmanager.import_plugin(f"{__name__}.{name}")
