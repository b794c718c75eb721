"""What became of one test between the baseline and the candidate: the verdict table."""

from dataclasses import dataclass
from enum import Enum

from trtllm_gate.checks.signatures import Trait, having
from trtllm_gate.record import Attempt, Outcome, Result

UNTELLING = frozenset({"killed", "not-run", *(entry.id for entry in having(Trait.NOT_THE_RELEASE))})
"""Signatures of failures that say nothing about the release."""


class Kind(str, Enum):
    REGRESSION = "regression"
    LOST = "lost"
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


@dataclass(frozen=True)
class Change:
    test: str
    kind: Kind
    signature: str
    effect: Effect
    message: str = ""
    known_issue: str = ""
    log: str = ""


def unknown(test: str, signature: str, message: str) -> Change:
    return Change(test, Kind.UNKNOWN, signature, Effect.INCONCLUSIVE, message)


def doubt(test: str, result: Result | None, side: str) -> Change | None:
    """Why this result cannot be used, if it cannot."""
    if result is None:
        return unknown(test, "not-selected", f"the {side} did not select it")
    attempt = result.decisive
    if attempt is None:
        return unknown(test, "no-result", f"the {side} has no result for it")
    if attempt.outcome is Outcome.SKIPPED:
        return unknown(test, "skipped", f"the {side} skipped it: {attempt.message}")
    if attempt.outcome.failing and attempt.signature in UNTELLING and not attempt.known_issue:
        return unknown(test, attempt.signature, f"in the {side}: {attempt.message}")
    return None


def compare(test: str, baseline: Result | None, candidate: Result | None) -> Change | None:
    """None means that there is nothing to say: both passed, or neither supports it."""
    old, new = (result.decisive if result else None for result in (baseline, candidate))
    doubtful = doubt(test, candidate, "candidate") or doubt(test, baseline, "baseline")
    if doubtful or old is None or new is None:
        return doubtful
    flaky = all(result and result.intermittent for result in (baseline, candidate))
    if (row := _row(old, new, flaky)) is None:
        return None
    kind, effect = row
    signature = old.signature if kind is Kind.FIXED else new.signature or new.capability
    return Change(test, kind, signature, effect, new.message, new.known_issue, new.log)


def _row(old: Attempt, new: Attempt, flaky: bool) -> tuple[Kind, Effect] | None:
    if new.outcome.failing:
        return _failing_row(old, new, flaky)
    if new.outcome is Outcome.UNSUPPORTED:
        had_it = old.outcome is not Outcome.UNSUPPORTED
        return (Kind.LOST, Effect.BLOCKED) if had_it else None
    if Outcome.NOT_APPLICABLE in (old.outcome, new.outcome):
        return Kind.NOT_APPLICABLE, Effect.SHOWN
    return None if old.outcome is Outcome.PASSED else (Kind.FIXED, Effect.SHOWN)


def _failing_row(old: Attempt, new: Attempt, flaky: bool) -> tuple[Kind, Effect]:
    if old.outcome is Outcome.PASSED:
        return Kind.REGRESSION, Effect.BLOCKED
    worse = new.outcome.died and not old.outcome.died
    if not old.outcome.failing:
        kind, effect = Kind.NEW_FAILING, Effect.BLOCKED
    elif flaky or (new.signature == old.signature and not worse):
        kind, effect = Kind.STILL_FAILING, Effect.INCONCLUSIVE
    else:
        kind, effect = Kind.CHANGED, Effect.BLOCKED
    return kind, Effect.SHOWN if new.known_issue else effect
