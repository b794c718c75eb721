"""A binary search that passes over what cannot be tested."""

from collections.abc import Callable, Sequence
from enum import Enum


class Answer(str, Enum):
    GOOD = "good"
    BAD = "bad"
    PASSED_OVER = "passed over"


def narrow(targets: Sequence[str], ask: Callable[[str], Answer]) -> list[str]:
    """The last good target, those after it that were passed over, and the first bad one.

    The first of `targets` is taken to be good and the last to be bad. None is asked about twice.
    """
    good, bad = 0, len(targets) - 1
    passed_over: set[int] = set()
    while untried := [at for at in range(good + 1, bad) if at not in passed_over]:
        at = untried[len(untried) // 2]
        answer = ask(targets[at])
        if answer is Answer.GOOD:
            good = at
        elif answer is Answer.BAD:
            bad = at
        else:
            passed_over.add(at)
    return list(targets[good : bad + 1])
