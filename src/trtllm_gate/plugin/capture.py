"""Switching off pytest's own capturing, in a process whose descriptors the harness needs."""

import pytest


def switch_off_capture(config: pytest.Config) -> None:
    """As `--capture=no` does, which comes too late from a plugin. `capfd` still works."""
    plugins = config.pluginmanager
    if manager := plugins.get_plugin("capturemanager"):
        manager.stop_global_capturing()
        plugins.unregister(manager)
        idle = type(manager)("no")
        idle.start_global_capturing()
        plugins.register(idle, "capturemanager")
