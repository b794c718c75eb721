"""A change: one thing that a verdict has to say about a test, an area or the whole run."""

from dataclasses import dataclass
from enum import Enum

WHOLE_RUN = "(run)"
SERVICES = "service/"
"""A change to a whole service has this, and its name, in the place of a test."""
UNNAMED_LOSS = "unsupported"
"""The signature of a lost test that names no capability."""


class Kind(str, Enum):
    REGRESSION = "regression"
    LOST = "lost"
    REQUIRED = "required"
    SLOWER = "slower"
    CHANGED = "changed"
    NEW_FAILING = "new-failing"
    UNKNOWN = "unknown"
    STILL_FAILING = "still-failing"
    REFUSED = "refused"
    FIXED = "fixed"
    OTHER_ERROR = "other-error"
    NOT_APPLICABLE = "not-applicable"


FAILURES = (Kind.REGRESSION, Kind.CHANGED, Kind.NEW_FAILING, Kind.STILL_FAILING)
"""The kinds of change in which the candidate fails a test."""


class Effect(str, Enum):
    """From the gravest down."""

    BLOCKED = "blocked"
    INCONCLUSIVE = "inconclusive"
    SHOWN = "shown"


_RANK = {member: rank for rank, member in enumerate((*Effect, *Kind))}


@dataclass(frozen=True)
class Change:
    test: str
    kind: Kind
    signature: str
    effect: Effect
    message: str = ""
    known_issue: str = ""
    log: str = ""
    confirmation: str = ""
    excuse: str = ""
    """Why the policy lets it through."""
    cannot_start: str = ""
    """`baseline`, `candidate` or `both`, if it comes of a runtime that did not start there."""
    also: tuple["Change", ...] = ()
    """The test's other failures, none of which is graver than this one."""

    @property
    def rank(self) -> tuple[int, int]:
        """The gravest sorts first."""
        return _RANK[self.effect], _RANK[self.kind]


def unknown(test: str, signature: str, message: str) -> Change:
    return Change(test, Kind.UNKNOWN, signature, Effect.INCONCLUSIVE, message)
