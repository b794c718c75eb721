"""Exit statuses, and the error that ends a command with a message."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class ExitStatus(IntEnum):
    PASS = 0
    BLOCKED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3


class InputError(Exception):
    """Something that the user gave us is wrong. The message says what, and how to mend it."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the `known` names, or else all of them."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}."
