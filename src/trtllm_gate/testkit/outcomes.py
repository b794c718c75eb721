"""The ways in which a test can end, other than by passing."""

from collections.abc import Callable
from typing import NoReturn

import pytest

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.going_on import go_on, kept_by


class Unsupported(pytest.skip.Exception):  # type: ignore[name-defined, misc]
    def __init__(self, reason: str, capability: str = "") -> None:
        super().__init__(f"unsupported: {reason}", _use_item_location=True)
        self.reason = reason
        self.capability = capability


class Refused(Unsupported):
    """The release turned the test's request down in a proper way. See checks/refusals.py."""


class NotTestable(pytest.skip.Exception):  # type: ignore[name-defined, misc]
    def __init__(self, reason: str, capability: str = "") -> None:
        super().__init__(f"not testable on this target: {reason}", _use_item_location=True)
        self.reason = reason
        self.capability = capability


def fail(signature: str, message: str) -> NoReturn:
    """Fail the test. `signature` is a short name for this way of being wrong."""
    __tracebackhide__ = True
    raise CheckFailed(signature, message) from None


def unsupported(reason: str) -> NoReturn:
    """End the test as one that this release does not support. Unlike a skip, it has a verdict."""
    __tracebackhide__ = True
    raise Unsupported(reason)


def refused(reason: str) -> NoReturn:
    """End the test as one whose request the release turned down in a proper way."""
    __tracebackhide__ = True
    raise Refused(reason)


def not_testable(reason: str) -> NoReturn:
    """End the test as one that this target cannot test, such as a machine with too few GPUs."""
    __tracebackhide__ = True
    raise NotTestable(reason)


def failure_of(check: Callable[[], object]) -> CheckFailed | None:
    """Run a check, and give its first failure instead of raising it."""
    failures: list[CheckFailed] = []
    with kept_by(failures.append), go_on():
        check()
    return failures[0] if failures else None
