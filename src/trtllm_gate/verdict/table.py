"""What became of one test between the baseline and the candidate: the verdict's table.

Each of the candidate's attempts is judged on its own, so that a failure which is excused
cannot hide one which is not.
"""

from math import comb

from trtllm_gate.records.run import OWN_TESTS, Attempt, Outcome, Result, Run
from trtllm_gate.records.signatures import API_MISMATCH
from trtllm_gate.verdict.attempts import (
    confirmation,
    counted_attempt,
    doubts,
    ever_passed,
    failures,
    is_usable,
    rate_of,
)
from trtllm_gate.verdict.changes import UNNAMED_LOSS, Change, Effect, Kind

_OUT_OF_MEMORY = "out-of-memory"
_CHANCE = 0.05
"""A rise in a test's rate of failure counts when chance explains it less often than this."""


def compare(test: str, baseline: Run, candidate: Run) -> list[Change]:
    """No change at all means that both passed, or that neither could run the test."""
    old, new = baseline.tests.get(test), candidate.tests.get(test)
    found = doubts(test, new, "candidate", candidate.repeats)
    rows = []
    if old and new and any(map(is_usable, old.attempts)):
        rows = _rows(test, old, new, baseline)
        if ever_passed(old) and (blamed := _blamed_on_the_release(test, new, candidate.repeats)):
            rows += [_change(test, Kind.REGRESSION, Effect.BLOCKED, at, new) for at in blamed]
            found = [doubt for doubt in found if doubt.signature != blamed[0].signature]
    return [*rows, *found, *doubts(test, old, "baseline", baseline.repeats)]


def _rows(test: str, old: Result, new: Result, baseline: Run) -> list[Change]:
    rows = []
    for attempt in filter(is_usable, new.attempts):
        if attempt.outcome.failing:
            rows.append(_change(test, *_failing_row(old, attempt, new), attempt, new))
        elif attempt.outcome is Outcome.UNSUPPORTED:
            if _had_it(old, attempt.capability, baseline):
                signature = attempt.capability or UNNAMED_LOSS
                rows.append(Change(test, Kind.LOST, signature, Effect.BLOCKED, attempt.message))
        elif attempt.outcome is Outcome.NOT_APPLICABLE and not attempt.not_testable:
            rows.append(_change(test, Kind.NOT_APPLICABLE, Effect.SHOWN, attempt, new))
    if not rows and ever_passed(new):
        return _passing_row(test, old)
    return rows


def _change(test: str, kind: Kind, effect: Effect, attempt: Attempt, result: Result) -> Change:
    evidence = attempt.message, attempt.known_issue, attempt.log, confirmation(result)
    return Change(test, kind, attempt.signature, effect, *evidence)


def _failing_row(old: Result, failure: Attempt, new: Result) -> tuple[Kind, Effect]:
    before = failures(old)
    seen_before = any(_is_no_worse(failure, earlier) for earlier in before)
    if ever_passed(old) and (not seen_before or _fails_more_often(old, new)):
        return Kind.REGRESSION, Effect.BLOCKED
    if seen_before:
        kind, effect = Kind.STILL_FAILING, Effect.INCONCLUSIVE
    elif not before:
        kind, effect = Kind.NEW_FAILING, Effect.BLOCKED
    elif failure.outcome.died and not all(earlier.outcome.died for earlier in before):
        # A known issue's error text does not excuse the crash or the hang that now follows it.
        return Kind.CHANGED, Effect.BLOCKED
    else:
        kind, effect = Kind.CHANGED, Effect.BLOCKED
    return kind, Effect.SHOWN if failure.known_issue else effect


def _is_no_worse(failure: Attempt, earlier: Attempt) -> bool:
    newly_dies = failure.outcome.died and not earlier.outcome.died
    return failure.signature == earlier.signature and not newly_dies


def _fails_more_often(old: Result, new: Result) -> bool:
    """It now always fails, or Fisher's exact test says that its rate has risen."""
    if not ever_passed(new):
        return True
    before, after = rate_of(old), rate_of(new)
    failed = before.failures + after.failures
    as_lopsided = sum(
        comb(after.runs, count) * comb(before.runs, failed - count)
        for count in range(after.failures, failed + 1)
    )
    return as_lopsided / comb(before.runs + after.runs, failed) < _CHANCE


def _had_it(old: Result, capability: str, baseline: Run) -> bool:
    """Where this target could not run the test, the baseline's probe says what the release had."""
    for attempt in filter(is_usable, old.attempts):
        if attempt.not_testable:
            if baseline.runtime and capability in baseline.runtime.capabilities:
                return True
        elif attempt.outcome is not Outcome.UNSUPPORTED:
            return True
    return False


def _passing_row(test: str, old: Result) -> list[Change]:
    before = counted_attempt(old)
    if before is None or before.outcome is Outcome.PASSED or before.not_testable:
        return []
    if before.outcome is Outcome.NOT_APPLICABLE:
        return [Change(test, Kind.NOT_APPLICABLE, "", Effect.SHOWN)]
    return [Change(test, Kind.FIXED, before.signature, Effect.SHOWN)]


def _blamed_on_the_release(test: str, new: Result, repeats: int) -> list[Attempt]:
    """Failures that would be inconclusive, had the baseline not passed the same test."""
    unusable = [attempt for attempt in new.attempts if not is_usable(attempt)]
    # Retries have the GPU to themselves, so no other worker took the memory that they lacked.
    short = [attempt for attempt in unusable if attempt.signature == _OUT_OF_MEMORY]
    if len(short) > repeats and not ever_passed(new):
        return short
    # Older records do not say whose keyword was rejected. In the user's own test it is theirs.
    if test.startswith(OWN_TESTS) and new.needs is None:
        return [attempt for attempt in unusable if attempt.signature == API_MISMATCH]
    return []
