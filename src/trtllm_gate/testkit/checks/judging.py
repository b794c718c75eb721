"""Keeping a known issue from hiding anything else.

A known issue excuses the signatures that it lists, in the tests that it lists. So a test must reach
all its checks, and the failure that the issue causes needs a signature of its own.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.going_on import go_on, kept_by


@contextmanager
def judging_all() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Run several checks, even if one fails. Afterwards it fails with each signature that came.

    Each check stands in a `with check():` of its own, where `check` is what this gives.
    """
    __tracebackhide__ = True
    failures: dict[str, CheckFailed] = {}

    def keep(failure: CheckFailed) -> None:
        failures.setdefault(failure.signature, failure)

    @contextmanager
    def check() -> Iterator[None]:
        with kept_by(keep), go_on():
            yield

    with check():
        yield check
    _raise_all(list(failures.values()))


@contextmanager
def renaming(*old: str, to: str) -> Iterator[None]:
    """Inside this block, a failure with one of the `old` signatures gets the signature `to`.

    Use it where only the place of a wrong token tells which bug it is. Before the block, check the
    same thing where the bug cannot strike, so that a runtime that is wrong everywhere stands out.
    """
    __tracebackhide__ = True
    failures: list[CheckFailed] = []
    with kept_by(failures.append), go_on():
        yield
    for failure in failures:
        if failure.signature in old:
            failure.signature = to
    _raise_all(failures)


def _raise_all(failures: list[CheckFailed]) -> None:
    __tracebackhide__ = True
    for failure in failures[:-1]:
        with go_on():
            raise failure
    if failures:
        raise failures[-1]
