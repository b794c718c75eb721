"""A change: one thing that a verdict has to say about a test, an area or the whole run."""

from dataclasses import dataclass
from enum import Enum

WHOLE_RUN = "(run)"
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
    FIXED = "fixed"
    NOT_APPLICABLE = "not-applicable"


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

    @property
    def rank(self) -> tuple[int, int]:
        """The gravest sorts first."""
        return _RANK[self.effect], _RANK[self.kind]


def unknown(test: str, signature: str, message: str) -> Change:
    return Change(test, Kind.UNKNOWN, signature, Effect.INCONCLUSIVE, message)
