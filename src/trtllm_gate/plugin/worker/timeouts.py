"""A test's deadlines. pytest-timeout's settings choose them, and the watchdog enforces them."""

import math
import os
from dataclasses import dataclass
from typing import Any

import pytest

from trtllm_gate.plugin.options import TEST_TIMEOUT


@dataclass(frozen=True)
class Timeouts:
    call: float
    fixtures: float
    """For the test's set-up, and again for its teardown."""


def timeouts_of(item: pytest.Item) -> Timeouts:
    """The marker comes first, then the command line, then PYTEST_TIMEOUT, then the ini file."""
    config, marker = item.config, item.get_closest_marker("timeout")
    ours = config.getoption("test_timeout")
    if not hasattr(config.option, "timeout"):  # -p no:timeout
        return Timeouts(ours or TEST_TIMEOUT, ours or TEST_TIMEOUT)
    keywords = marker.kwargs if marker else {}
    choices = (
        marker.args[0] if marker and marker.args else keywords.get("timeout"),
        config.getoption("timeout"),
        ours,
        os.environ.get("PYTEST_TIMEOUT") or None,
        config.getini("timeout") or None,
        TEST_TIMEOUT,
    )
    seconds = _seconds(next(choice for choice in choices if choice is not None), item)
    if keywords.get("func_only", config.getini("timeout_func_only")):
        return Timeouts(seconds, ours or TEST_TIMEOUT)
    return Timeouts(seconds, seconds)


def _seconds(value: Any, item: pytest.Item) -> float:
    """To pytest-timeout, 0 means that there is no deadline."""
    try:
        return float(value) if float(value) > 0 else math.inf
    except (TypeError, ValueError):
        raise pytest.UsageError(f"{item.nodeid}: the timeout {value!r} is not a number") from None
