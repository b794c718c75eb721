"""What one side's attempts at one test show. Nothing here depends on their order."""

from dataclasses import dataclass, replace

from trtllm_gate.records.run import Attempt, Outcome, Result
from trtllm_gate.records.signatures import NO_STAND_IN, Trait, having
from trtllm_gate.verdict.changes import Change, unknown

STAND_IN_SIGNATURES = frozenset({NO_STAND_IN, "stand-in-error"})
"""Gaps and bugs in a source target's stand-ins. No known issue or policy excuses them."""

INCONCLUSIVE_SIGNATURES = frozenset(
    {"killed", "not-run", *(entry.id for entry in having(Trait.NOT_THE_RELEASE))}
)
"""Signatures of failures that say nothing about the release."""


@dataclass(frozen=True)
class Rate:
    """How often a test failed, of the times that it passed or failed."""

    failures: int
    runs: int

    def __str__(self) -> str:
        return f"{self.failures} of {self.runs}"


def is_usable(attempt: Attempt) -> bool:
    """Whether it says something about the release."""
    if attempt.outcome is Outcome.SKIPPED:
        return False
    if not attempt.outcome.failing or attempt.signature not in INCONCLUSIVE_SIGNATURES:
        return True
    return bool(attempt.known_issue) and attempt.signature not in STAND_IN_SIGNATURES


def failures(result: Result) -> list[Attempt]:
    """Each failure of the release, in every attempt."""
    parts = (part for attempt in result.attempts for part in attempt.parts)
    return [part for part in parts if part.outcome.failing and is_usable(part)]


def ran(result: Result) -> bool:
    return ever_passed(result) or bool(failures(result))


def ever_passed(result: Result) -> bool:
    return any(attempt.outcome is Outcome.PASSED for attempt in result.attempts)


def is_not_testable(result: Result) -> bool:
    return bool(result.attempts) and all(attempt.not_testable for attempt in result.attempts)


def is_unsupported(result: Result) -> bool:
    return {attempt.outcome for attempt in result.attempts} == {Outcome.UNSUPPORTED}


def rate_of(result: Result | None) -> Rate:
    outcomes = [attempt.outcome for attempt in result.attempts] if result else []
    failed = sum(outcome.failing for outcome in outcomes)
    return Rate(failed, failed + outcomes.count(Outcome.PASSED))


def counted_attempt(result: Result | None) -> Attempt | None:
    """The attempt to show. A fault of the machine hides no failure in another attempt."""
    if result is None or len(result.attempts) < 2:
        return result.attempts[0] if result and result.attempts else None
    return Result(result.area, failures(result) or result.attempts).decisive


def confirmation(result: Result) -> str:
    if len(result.attempts) < 2:
        return ""
    if result.intermittent:
        return "intermittent"
    return "consistent" if rate_of(result).failures > 1 else ""


def doubts(test: str, result: Result | None, side: str = "run", repeats: int = 1) -> list[Change]:
    """A change for each attempt that is missing or cannot be used."""
    if result is None:
        return [unknown(test, "not-selected", f"the {side} did not select it")]
    if not result.attempts:
        return [unknown(test, "no-result", f"the {side} has no result for it")]
    parts = (part for attempt in result.attempts for part in attempt.parts)
    found = [_doubt(test, part, result, side) for part in parts if not is_usable(part)]
    if len(result.attempts) < repeats:
        message = f"the {side} ran it {len(result.attempts)} of {repeats} times"
        found.append(unknown(test, "no-result", message))
    return found


def _doubt(test: str, attempt: Attempt, result: Result, side: str) -> Change:
    if attempt.outcome is Outcome.SKIPPED:
        return unknown(test, "skipped", f"the {side} skipped it: {attempt.message}")
    change = unknown(test, attempt.signature, f"in the {side}: {attempt.message}")
    log = attempt.log if side == "candidate" else ""
    return replace(change, log=log, confirmation=confirmation(result))
