"""Letting a test go on past a failed check, so that a known issue hides no other check."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trtllm_gate.records.signatures import CheckFailed

_keepers: list[Callable[[CheckFailed], None]] = []


@contextmanager
def go_on() -> Iterator[None]:
    """Keep a `CheckFailed` of this block and continue after it. The test still fails in the end.

    Outside the harness nobody would judge a kept failure, so there it is raised as usual.
    """
    __tracebackhide__ = True
    try:
        yield
    except CheckFailed as failure:
        if not _keepers:
            raise
        _keepers[-1](failure)


@contextmanager
def kept_by(keep: Callable[[CheckFailed], None]) -> Iterator[None]:
    """For the harness: within this block, `go_on` gives each failure to `keep`."""
    _keepers.append(keep)
    try:
        yield
    finally:
        _keepers.pop()
