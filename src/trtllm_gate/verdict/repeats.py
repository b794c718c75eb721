"""Failures that show only now and then, and what a few attempts can tell about them."""

from math import comb

from trtllm_gate.records.races import RACE, with_strays_named
from trtllm_gate.records.run import Attempt, Outcome, Result, Run
from trtllm_gate.verdict.attempts import ever_passed, failures, rate_of

_CHANCE = 0.05
"""A rise in a test's rate of failure counts when chance explains it less often than this."""


def lucky_passes(baseline: Run, candidate: Run) -> list[str]:
    """The tests to repeat on the baseline, since it may have passed them only by luck.

    Each fails on the candidate in a way that comes and goes: the test also passed there, or the
    failure is the race test's, or it is an intermittent issue that the baseline has too. Such an
    issue needs no repeats if the candidate passed as well, since it is then only shown.
    """
    found = []
    for test, named in with_strays_named(candidate).tests.items():
        old, new = baseline.tests.get(test), candidate.tests[test]
        only_strays = {at.signature for at in failures(named)} == {RACE} and named != new
        if only_strays or not (old and ever_passed(old)) or failures(old):
            continue
        if any(_needs_repeats(test, at, new, baseline) for at in failures(new)):
            found.append(test)
    return sorted(found)


def _needs_repeats(test: str, failure: Attempt, new: Result, baseline: Run) -> bool:
    if failure.signature == RACE:
        return True
    if has_it_now_and_then(baseline, test, failure):
        return failure.outcome.died or not ever_passed(new)
    return ever_passed(new)


def has_it_now_and_then(run: Run, test: str, failure: Attempt) -> bool:
    """Whether the failure's known issue is intermittent, and applies to this test in this run."""
    issues = (issue for issue in run.known_issues if issue.id == failure.known_issue)
    return any(issue.intermittent and test in issue.tests for issue in issues)


def fails_more_often(old: Result, new: Result, signature: str) -> bool:
    """By Fisher's one-sided exact test. The baseline's failures of other kinds are left out."""
    before = sum(any(part.signature == signature for part in at.parts) for at in old.attempts)
    runs_before = before + sum(at.outcome is Outcome.PASSED for at in old.attempts)
    after = rate_of(new)
    failed = before + after.failures
    as_lopsided = sum(
        comb(after.runs, count) * comb(runs_before, failed - count)
        for count in range(after.failures, failed + 1)
    )
    return as_lopsided / comb(runs_before + after.runs, failed) < _CHANCE
