"""Entries of the policy that no longer do anything."""

import difflib
from collections.abc import Iterable

from trtllm_gate.records.known_issues import matches
from trtllm_gate.records.run import Run
from trtllm_gate.verdict.changes import Change, Kind
from trtllm_gate.verdict.policy import Policy, Waiver

_NO_MATCH, _UNUSED = "matches no test.", "covers no failure of the candidate"
# Looking for a similar name is slow, and a few hints are enough.
_NAMES_SEARCHED, _MOST_HINTS = 500, 5


def stale(policy: Policy, changes: list[Change], candidate: Run) -> list[str]:
    """A run of part of the suite cannot tell that an entry is of no use."""
    by_test: dict[str, list[Change]] = {test: [] for test in candidate.tests}
    for change in changes:
        if change.kind is not Kind.FIXED:
            by_test.setdefault(change.test, []).append(change)
    notes, hints = [], 0
    for waiver in policy.waivers:
        why = _why_stale(waiver, policy, by_test)
        if not why or (why in (_NO_MATCH, _UNUSED) and candidate.partial):
            continue
        if why == _NO_MATCH and hints < _MOST_HINTS:
            why += _nearest(waiver.test, candidate)
            hints += 1
        notes.append(f"the waiver for {waiver} {why}")
    lost = {change.signature for change in changes if change.kind is Kind.LOST}
    for name in policy.accept:
        if name not in lost and not candidate.partial:
            notes.append(
                f"the policy accepts the loss of {name}, which this upgrade does not report"
            )
    return notes


def _why_stale(waiver: Waiver, policy: Policy, by_test: dict[str, list[Change]]) -> str:
    if waiver.expires < policy.today:
        return f"expired on {waiver.expires}, and no longer applies"
    tests = _matching(waiver.test, by_test)
    changes = [change for test in tests for change in by_test[test]]
    if any(map(waiver.fits, changes)):
        return ""
    if waiver.issue:
        return _UNUSED
    if changes:
        found = ", ".join(sorted({f"{c.kind.value} [{c.signature}]" for c in changes}))
        return f"does not cover what was found there: {found}"
    return "is no longer needed" if tests else _NO_MATCH


def _matching(pattern: str, tests: Iterable[str]) -> list[str]:
    longest_part = max(pattern.split("*"), key=len)  # much quicker to look for than the pattern
    return [test for test in tests if longest_part in test and matches(pattern, test)]


def _nearest(pattern: str, run: Run) -> str:
    names = list(run.tests)[:_NAMES_SEARCHED]
    return "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(pattern, names, n=1))
