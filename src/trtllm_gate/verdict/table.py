"""What became of one test between the baseline and the candidate: the verdict's table.

Each of the candidate's failures is judged on its own, so that one which is excused cannot hide
one which is not.
"""

from collections.abc import Iterator
from dataclasses import replace

from trtllm_gate.records.races import RACE, race_in
from trtllm_gate.records.run import OWN_TESTS, Attempt, Outcome, Result, Run
from trtllm_gate.records.signatures import API_MISMATCH, CANNOT_START, INPUT_REJECTED
from trtllm_gate.verdict.attempts import (
    confirmation,
    counted_attempt,
    doubts,
    ever_passed,
    failures,
    is_usable,
    ran,
)
from trtllm_gate.verdict.changes import UNNAMED_LOSS, Change, Effect, Kind, unknown
from trtllm_gate.verdict.repeats import fails_more_often, has_it_now_and_then
from trtllm_gate.verdict.starts import failed_start

_OUT_OF_MEMORY = "out-of-memory"

Row = tuple[Kind, Effect]


class Table:
    def __init__(self, baseline: Run, candidate: Run, strict: bool) -> None:
        self._baseline, self._candidate, self._strict = baseline, candidate, strict
        self._both_race = bool(race_in(baseline) and race_in(candidate))
        self._working = {it.setup_name for it in candidate.tests.values() if ever_passed(it)}

    def compare(self, test: str) -> list[Change]:
        """No change at all means that both passed, or that neither could run the test."""
        old, new = self._baseline.tests.get(test), self._candidate.tests.get(test)
        repeats = self._candidate.repeats
        rows, found = [], doubts(test, new, "candidate", repeats)
        if old and new and any(map(is_usable, old.attempts)):
            rows = [*self._rows(test, old, new), *_other_errors(test, old, new)]
            if ever_passed(old) and (blamed := _blamed_on_the_release(test, new, repeats)):
                rows += [_change(test, Kind.REGRESSION, Effect.BLOCKED, at, new) for at in blamed]
                found = [doubt for doubt in found if doubt.signature != blamed[0].signature]
            never_started = failed_start(old) and not ever_passed(old)
            if never_started and not failed_start(new) and _is_yours(test, new):
                found.append(unknown(test, CANNOT_START, ""))  # it cannot be what you run today
        changes = [*rows, *found, *doubts(test, old, "baseline", self._baseline.repeats)]
        return _with_failed_starts(changes, failed_start(old), failed_start(new))

    def _rows(self, test: str, old: Result, new: Result) -> list[Change]:
        rows = [_change(test, *self._failing(test, old, at, new), at, new) for at in failures(new)]
        for attempt in new.attempts:
            if attempt.outcome is Outcome.UNSUPPORTED:
                rows += self._unsupported(test, old, attempt)
            elif attempt.not_testable:
                if ran(old) and not attempt.names_a_gap:
                    message = f"the baseline ran it, and the candidate could not: {attempt.message}"
                    rows.append(unknown(test, attempt.signature, message))
            elif attempt.outcome is Outcome.NOT_APPLICABLE:
                rows.append(_change(test, Kind.NOT_APPLICABLE, Effect.SHOWN, attempt, new))
        return self._passing(test, old) if not rows and ever_passed(new) else rows

    def _failing(self, test: str, old: Result, failure: Attempt, new: Result) -> Row:
        before = failures(old)
        same = [earlier for earlier in before if _is_no_worse(failure, earlier)]
        if failure.signature == RACE and self._both_race:
            unlisted = self._strict and not failure.known_issue
            return Kind.STILL_FAILING, Effect.INCONCLUSIVE if unlisted else Effect.SHOWN
        if ever_passed(old):
            if effect := self._regression(test, old, failure, new, bool(same)):
                return Kind.REGRESSION, effect
        elif not same:
            return self._another_failure(test, old, failure, new)
        return Kind.STILL_FAILING, self._on_both_sides(test, failure, same, new)

    def _regression(
        self, test: str, old: Result, failure: Attempt, new: Result, seen_before: bool
    ) -> Effect | None:
        """For a test that the baseline passed at least once. None if nothing got worse."""
        if fails_more_often(old, new, failure.signature):
            return Effect.BLOCKED
        by_luck = failure.signature != RACE and has_it_now_and_then(self._baseline, test, failure)
        if seen_before:
            return None if by_luck or ever_passed(new) else Effect.BLOCKED
        if not by_luck or failure.outcome.died:
            return Effect.BLOCKED
        if ever_passed(new):
            return None
        return Effect.INCONCLUSIVE if len(new.attempts) == 1 else Effect.BLOCKED

    def _on_both_sides(
        self, test: str, failure: Attempt, same: list[Attempt], new: Result
    ) -> Effect:
        if failure.known_issue:
            return Effect.SHOWN
        if self._strict:
            return Effect.INCONCLUSIVE
        if any(earlier.known_issue for earlier in same):  # its range ends before the candidate
            return Effect.SHOWN
        setup_works = not new.setup_name or new.setup_name in self._working
        yours = _is_yours(test, new) and not new.service
        return Effect.SHOWN if setup_works and not yours else Effect.INCONCLUSIVE

    def _another_failure(self, test: str, old: Result, failure: Attempt, new: Result) -> Row:
        """For a test that the baseline never passed, and never failed in this way."""
        before = [earlier for earlier in failures(old) if not earlier.in_start]
        kind = Kind.CHANGED if before else Kind.NEW_FAILING
        if failure.outcome.died and not all(earlier.outcome.died for earlier in before):
            # A known issue's error text does not excuse the crash or the hang that now follows it.
            return kind, Effect.BLOCKED
        if failure.known_issue:
            return kind, Effect.SHOWN
        if before or self._strict:
            return kind, Effect.BLOCKED
        untested = any(at.not_testable for at in old.attempts)
        if untested and failure.signature == INPUT_REJECTED:
            return kind, Effect.BLOCKED  # a release reads its input first, so the baseline took it
        may_have_worked = failed_start(old) or untested
        yours = _is_yours(test, new) and not new.service
        return kind, Effect.INCONCLUSIVE if may_have_worked or yours else Effect.SHOWN

    def _unsupported(self, test: str, old: Result, attempt: Attempt) -> Iterator[Change]:
        if not attempt.capability and failures(old) and not ever_passed(old):
            # It never worked, and a clear refusal is better than a wrong answer.
            yield Change(test, Kind.REFUSED, UNNAMED_LOSS, Effect.SHOWN, attempt.message)
        elif self._had_it(old, attempt.capability):
            signature = attempt.capability or UNNAMED_LOSS
            yield Change(test, Kind.LOST, signature, Effect.BLOCKED, attempt.message)

    def _had_it(self, old: Result, capability: str) -> bool:
        """Where this target could not run the test, the probe says what the release had."""
        for attempt in filter(is_usable, old.attempts):
            if attempt.not_testable:
                if self._baseline.runtime and capability in self._baseline.runtime.capabilities:
                    return True
            elif attempt.outcome is not Outcome.UNSUPPORTED:
                return True
        return False

    def _passing(self, test: str, old: Result) -> list[Change]:
        before = counted_attempt(old)
        if before is None or before.outcome is Outcome.PASSED or before.not_testable:
            return []
        if before.signature == RACE and self._both_race:
            return []
        if before.outcome is Outcome.NOT_APPLICABLE:
            return [Change(test, Kind.NOT_APPLICABLE, "", Effect.SHOWN)]
        return [Change(test, Kind.FIXED, before.signature, Effect.SHOWN)]


def _change(test: str, kind: Kind, effect: Effect, attempt: Attempt, result: Result) -> Change:
    evidence = attempt.message, attempt.known_issue, attempt.log, confirmation(result)
    return Change(test, kind, attempt.signature, effect, *evidence)


def _is_no_worse(failure: Attempt, earlier: Attempt) -> bool:
    newly_dies = failure.outcome.died and not earlier.outcome.died
    return failure.signature == earlier.signature and not newly_dies


def _is_yours(test: str, result: Result) -> bool:
    """In older records, only the name of a test's file says that it runs on the user's input."""
    by_name = test.startswith(OWN_TESTS) or "/test_own_" in test
    return by_name or result.own_input or bool(result.service)


def _other_errors(test: str, old: Result, new: Result) -> Iterator[Change]:
    """Some hosts shut down on any exception but `RequestError`, so the kind of error matters."""
    before, after = (sorted({e for at in it.attempts for e in at.errors}) for it in (old, new))
    if before and after and before != after:
        message = f"the release answered with {', '.join(before)}, and now with {', '.join(after)}"
        yield Change(test, Kind.OTHER_ERROR, "error-kind", Effect.SHOWN, message)


def _with_failed_starts(
    changes: list[Change], old: Attempt | None, new: Attempt | None
) -> list[Change]:
    """Put the side and its error on the changes that come of a runtime which did not start."""
    if new:
        side, signature, error = "both" if old else "candidate", new.signature, new.message
    elif old:
        side, signature, error = "baseline", old.signature, old.message
    else:
        return changes
    return [
        replace(it, cannot_start=side, message=error) if it.signature == signature else it
        for it in changes
    ]


def _blamed_on_the_release(test: str, new: Result, repeats: int) -> list[Attempt]:
    """Failures that would be inconclusive, had the baseline not passed the same test."""
    unusable = [part for at in new.attempts for part in at.parts if not is_usable(part)]
    # Retries have the GPU to themselves, so no other worker took the memory that they lacked.
    short = [attempt for attempt in unusable if attempt.signature == _OUT_OF_MEMORY]
    if len(short) > repeats and not ever_passed(new):
        return short
    # Older records do not say whose keyword was rejected. In the user's own test it is theirs.
    theirs = test.startswith(OWN_TESTS) and new.needs is None
    return [at for at in unusable if at.signature == API_MISMATCH and (theirs or _over_http(at))]


def _over_http(attempt: Attempt) -> bool:
    """A request's fields are what any client sends, and no call that the suite must adapt."""
    return any(error.startswith("HTTP 4") for error in attempt.errors)
