"""Letting a test go on past a failed check, so that a known issue hides no other check."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from trtllm_gate.records.signatures import CheckFailed

# Each thread has its own, so that no check in a thread is taken for another thread's.
_keeper: ContextVar[Callable[[CheckFailed], None] | None] = ContextVar("keeper", default=None)


@contextmanager
def go_on() -> Iterator[None]:
    """Keep a `CheckFailed` of this block and continue after it. The test still fails in the end.

    Outside the harness, and in a thread that a test started, the failure is raised as usual.
    """
    __tracebackhide__ = True
    try:
        yield
    except CheckFailed as failure:
        if (keep := _keeper.get()) is None:
            raise
        keep(failure)


@contextmanager
def kept_by(keep: Callable[[CheckFailed], None]) -> Iterator[None]:
    """For the harness: within this block, `go_on` gives each failure to `keep`."""
    earlier = _keeper.set(keep)
    try:
        yield
    finally:
        _keeper.reset(earlier)
