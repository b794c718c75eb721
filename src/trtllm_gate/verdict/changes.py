"""What became of one test between the baseline and the candidate: the verdict table."""

from dataclasses import dataclass, replace
from enum import Enum

from trtllm_gate.records.run import Attempt, Outcome, Result
from trtllm_gate.records.signatures import Trait, having

INCONCLUSIVE_SIGNATURES = frozenset(
    {"killed", "not-run", *(entry.id for entry in having(Trait.NOT_THE_RELEASE))}
)
"""Signatures of failures that say nothing about the release."""

WHOLE_RUN = "(run)"
_OUT_OF_MEMORY = "out-of-memory"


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


def unknown(test: str, signature: str, message: str) -> Change:
    return Change(test, Kind.UNKNOWN, signature, Effect.INCONCLUSIVE, message)


def counted_attempt(result: Result | None) -> Attempt | None:
    """The attempt that counts. A fault of the machine hides no failure in another attempt."""
    if result is None or len(result.attempts) < 2:
        return result.attempts[0] if result and result.attempts else None
    failures = [a for a in result.attempts if a.outcome.failing and not _is_inconclusive(a)]
    return Result(result.area, failures or result.attempts).decisive


def why_unusable(test: str, result: Result | None, side: str) -> Change | None:
    """Why this result cannot be used, if it cannot."""
    if result is None:
        return unknown(test, "not-selected", f"the {side} did not select it")
    attempt = counted_attempt(result)
    if attempt is None:
        return unknown(test, "no-result", f"the {side} has no result for it")
    if attempt.outcome is Outcome.SKIPPED:
        return unknown(test, "skipped", f"the {side} skipped it: {attempt.message}")
    if _is_inconclusive(attempt):
        change = unknown(test, attempt.signature, f"in the {side}: {attempt.message}")
        log = attempt.log if side == "candidate" else ""
        return replace(change, log=log, confirmation=_confirmation(result))
    return None


def compare(test: str, baseline: Result | None, candidate: Result | None) -> Change | None:
    """None means that there is nothing to say: both passed, or neither supports it."""
    old, new = counted_attempt(baseline), counted_attempt(candidate)
    pinned = old and old.outcome is Outcome.PASSED and candidate and _lacks_memory_alone(candidate)
    doubtful = why_unusable(test, candidate, "candidate") or why_unusable(
        test, baseline, "baseline"
    )
    if (doubtful and not pinned) or not (baseline and candidate and old and new):
        return doubtful
    if (row := _row(old, new, baseline.intermittent and candidate.intermittent)) is None:
        return None
    kind, effect = row
    signature = old.signature if kind is Kind.FIXED else new.signature or new.capability
    evidence = new.message, new.known_issue, new.log, _confirmation(candidate)
    return Change(test, kind, signature or "unsupported" * (kind is Kind.LOST), effect, *evidence)


def _is_inconclusive(attempt: Attempt) -> bool:
    return (
        attempt.outcome.failing
        and attempt.signature in INCONCLUSIVE_SIGNATURES
        and not attempt.known_issue
    )


def _lacks_memory_alone(result: Result) -> bool:
    """Retries have the GPU to themselves, so no other worker took what they lacked."""
    signatures = {attempt.signature for attempt in result.attempts}
    return len(result.attempts) > 1 and signatures == {_OUT_OF_MEMORY}


def _confirmation(result: Result) -> str:
    if len(result.attempts) < 2:
        return ""
    if result.intermittent:
        return "intermittent"
    return "consistent" if sum(a.outcome.failing for a in result.attempts) > 1 else ""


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
