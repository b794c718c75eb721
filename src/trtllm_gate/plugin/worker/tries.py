"""Calling a test again when its requests did not meet as planned.

A runtime works while requests are still being sent, so one stall of the sender can spoil a
scenario. Only `Mistimed` earns another try. Any other failure stands, whichever try it is from.
"""

from collections.abc import Generator

import pytest

from trtllm_gate.plugin.worker.fixtures import EARLIER_TRIES
from trtllm_gate.testkit.checks.scenario import Mistimed

TRIES = 5


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    """All tries share the test's fixtures, its runtime and its deadline."""
    __tracebackhide__ = True
    try:
        return (yield)
    except Mistimed as failure:
        tries = pyfuncitem.stash.get(EARLIER_TRIES, 0) + 1
        if tries == TRIES:
            raise
        print(f"try {tries} of {TRIES}: {failure}")
    pyfuncitem.stash[EARLIER_TRIES] = tries
    return pyfuncitem.ihook.pytest_pyfunc_call(pyfuncitem=pyfuncitem)
