"""What the policy excuses, what it demands, and which of its entries are stale."""

import difflib
from collections.abc import Iterator
from dataclasses import replace

from trtllm_gate.records.known_issues import KnownIssue, matches
from trtllm_gate.records.run import Outcome, Run
from trtllm_gate.verdict.changes import (
    WHOLE_RUN,
    Change,
    Effect,
    Kind,
    counted_attempt,
    unknown,
    why_unusable,
)
from trtllm_gate.verdict.policy import Policy, Waiver

_NAMES_SEARCHED = 500


def excused(change: Change, policy: Policy) -> Change:
    if waiver := policy.waiver_for(change):
        excuse = f"waived until {waiver.expires}: {waiver.reason}"
    elif change.effect is not Effect.SHOWN and policy.ignores(change.test):
        excuse = "outside the policy's areas"
    else:
        return change
    return replace(change, effect=Effect.SHOWN, excuse=excuse)


def unmet(candidate: Run, policy: Policy) -> Iterator[Change]:
    """No waiver, known issue or accepted migration excuses these."""
    tested = {result.area for result in candidate.tests.values()}
    for area in sorted(set(policy.areas) - tested):
        yield unknown(f"tests/{area}", "area-not-tested", "the policy relies on this area")
    for name in policy.require:
        if name in policy.known_issues:
            yield from _unmet_feature(policy.known_issues[name], candidate)
        elif candidate.runtime and name not in candidate.runtime.capabilities:
            yield _required(name, name, "the candidate lacks it")


def _unmet_feature(issue: KnownIssue, run: Run) -> Iterator[Change]:
    listed = [test for test in run.tests if issue.lists(test)]
    usable = [test for test in listed if not why_unusable(test, run.tests[test], "candidate")]
    outcomes = [attempt.outcome for test in usable if (attempt := counted_attempt(run.tests[test]))]
    if failed := sum(outcome.failing for outcome in outcomes):
        yield _required(issue.id, issue.feature, f"{failed} of its {len(listed)} tests fail")
    elif Outcome.PASSED in outcomes and usable == listed:
        return
    elif Outcome.PASSED not in outcomes and Outcome.UNSUPPORTED in outcomes:
        yield _required(issue.id, issue.feature, "the candidate does not support it")
    elif any(known.id == issue.id for known in run.known_issues):
        yield _required(issue.id, issue.feature, "it is known to be broken in this release")
    else:
        message = f"{issue.feature} is required, but not all of its tests gave a result"
        yield unknown(WHOLE_RUN, "required-not-tested", message)


def _required(name: str, title: str, but: str) -> Change:
    message = f"{title} is required, but {but}"
    return Change(WHOLE_RUN, Kind.REQUIRED, name, Effect.BLOCKED, message)


def stale(policy: Policy, changes: list[Change], candidate: Run) -> Iterator[str]:
    """A run of part of the suite cannot tell that an entry is of no use."""
    for waiver in policy.waivers:
        if why := _why_stale(waiver, policy, changes, candidate):
            yield f"the waiver for {waiver.test} [{waiver.signature}] {why}"
    lost = {change.signature for change in changes if change.kind is Kind.LOST}
    for name in () if candidate.selection else policy.accept:
        if name not in lost:
            yield f"the policy accepts the loss of {name}, which this upgrade does not report"


def _why_stale(waiver: Waiver, policy: Policy, changes: list[Change], run: Run) -> str:
    if waiver.expires < policy.today:
        return f"expired on {waiver.expires}, and no longer applies"
    if any(map(waiver.fits, changes)):
        return ""
    listed = [c for c in changes if matches(waiver.test, c.test) and c.kind is not Kind.FIXED]
    if listed:
        found = ", ".join(sorted({f"{c.kind.value} [{c.signature}]" for c in listed}))
        return f"does not cover what was found there: {found}"
    if any(matches(waiver.test, test) for test in run.tests):
        return "is no longer needed"
    return "" if run.selection else f"matches no test.{_nearest(waiver.test, run)}"


def _nearest(pattern: str, run: Run) -> str:
    names = list(run.tests)[:_NAMES_SEARCHED]
    return "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(pattern, names, n=1))
