"""What the policy excuses, and what it demands."""

from collections.abc import Iterator
from dataclasses import replace

from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.releases import CAPABILITIES, is_unknown
from trtllm_gate.records.run import Result, Run
from trtllm_gate.verdict.attempts import (
    STAND_IN_SIGNATURES,
    doubts,
    ever_passed,
    failures,
    is_not_testable,
    is_unsupported,
)
from trtllm_gate.verdict.changes import WHOLE_RUN, Change, Effect, Kind, unknown
from trtllm_gate.verdict.policy import Policy


def excused(change: Change, candidate: Run, policy: Policy) -> Change:
    if waiver := policy.waiver_for(change):
        excuse = f"waived until {waiver.expires}: {waiver.reason}"
    elif change.effect is not Effect.SHOWN and _is_ignored(change, candidate, policy):
        excuse = "outside the policy's areas"
    else:
        return change
    return replace(change, effect=Effect.SHOWN, excuse=excuse)


def _is_ignored(change: Change, candidate: Run, policy: Policy) -> bool:
    if not policy.ignores(change.test) or change.signature in STAND_IN_SIGNATURES:
        return False
    result = candidate.tests.get(change.test)
    return not (result and (result.service or _is_required(result, policy)))


def _is_required(result: Result, policy: Policy) -> bool:
    return any(_needs(result, name) for name in policy.require)


def relied_on(change: Change, candidate: Run, policy: Policy, successors: set[str]) -> Change:
    """An unlisted failure in a new feature blocks if the team is about to depend on the feature."""
    if change.kind is not Kind.NEW_FAILING or change.known_issue:
        return change
    result = candidate.tests.get(change.test)
    if change.test in successors or (result and _is_required(result, policy)):
        return replace(change, effect=Effect.BLOCKED)
    return change


def _needs(result: Result, capability: str) -> bool:
    """Older records do not say, but some capabilities have an area of their own."""
    return result.area == capability if result.needs is None else capability in result.needs


def unmet(candidate: Run, policy: Policy) -> Iterator[Change]:
    for area in sorted(policy.areas):
        if why := _why_untested([it for it in candidate.tests.values() if it.area == area]):
            message = f"the policy relies on this area, but {why}"
            yield unknown(f"tests/{area}", "area-not-tested", message)
    for name in policy.require:
        if name in policy.known_issues:
            yield from _unmet_feature(policy.known_issues[name], candidate)
        else:
            yield from _unmet_capability(name, candidate, policy)


def _why_untested(results: list[Result]) -> str:
    if not results:
        return "none of its tests was selected"
    if not all(is_not_testable(result) or is_unsupported(result) for result in results):
        return ""
    if any(map(is_not_testable, results)):
        return "it is not testable on this target"
    return "the candidate supports none of its tests"


def _unmet_feature(issue: KnownIssue, run: Run) -> Iterator[Change]:
    """For a feature that a known issue names. No waiver excuses a failure of its tests."""
    listed = {test: result for test, result in run.tests.items() if issue.lists(test)}
    results = list(listed.values())
    unusable = [doubt for test, result in listed.items() for doubt in doubts(test, result)]
    no_stand_in = any(doubt.signature in STAND_IN_SIGNATURES for doubt in unusable)
    passed = any(map(ever_passed, results))
    if failed := sum(1 for result in results if failures(result)):
        yield _required(issue.id, issue.feature, f"{failed} of its {len(listed)} tests fail")
    elif no_stand_in or any(map(is_not_testable, results)):
        yield _not_tested(issue.feature, "this target cannot run all of its tests")
    elif passed and not unusable:
        return
    elif not passed and any(map(is_unsupported, results)):
        yield _required(issue.id, issue.feature, "the candidate does not support it")
    elif any(known.id == issue.id and not known.presumed for known in run.known_issues):
        yield _required(issue.id, issue.feature, "it is known to be broken in this release")
    else:
        yield _not_tested(issue.feature, "not all of its tests gave a result")


def _unmet_capability(name: str, run: Run, policy: Policy) -> Iterator[Change]:
    """Known issues and waivers excuse some of its tests, but others must pass."""
    if run.runtime is None:
        return
    if name not in run.runtime.capabilities and not is_unknown(name, run.runtime):
        yield _required(name, name, "the candidate lacks it")
        return
    tests = {test: result for test, result in run.tests.items() if _needs(result, name)}
    failing = [test for test, result in tests.items() if failures(result)]
    works = any(ever_passed(result) and not failures(result) for result in tests.values())
    if failing and not (works and all(_is_covered(it, tests[it], policy) for it in failing)):
        yield _required(name, name, f"{len(failing)} of its {len(tests)} tests fail")
    elif CAPABILITIES[name].not_testable_on == run.kind:
        yield _not_tested(name, "it is not testable on this target")
    elif not works and _can_tell_which_tests_need(name, run):
        yield _not_tested(name, _why_untested(list(tests.values())) or "none of its tests passed")


def _is_covered(test: str, result: Result, policy: Policy) -> bool:
    return all(at.known_issue or policy.waives(test, at) for at in failures(result))


def _can_tell_which_tests_need(name: str, run: Run) -> bool:
    """In an older record, only the area tells."""
    recorded = any(result.needs is not None for result in run.tests.values())
    return recorded or name in ("medusa", "executor")


def _required(name: str, title: str, but: str) -> Change:
    message = f"{title} is required, but {but}"
    return Change(WHOLE_RUN, Kind.REQUIRED, name, Effect.BLOCKED, message)


def _not_tested(title: str, but: str) -> Change:
    return unknown(WHOLE_RUN, "required-not-tested", f"{title} is required, but {but}")
