"""Each lost capability once, with how its successor fared."""

from collections import Counter
from dataclasses import dataclass, replace

from trtllm_gate.records.releases import is_unknown
from trtllm_gate.records.run import Run
from trtllm_gate.verdict.attempts import doubts, ever_passed, failures, is_not_testable
from trtllm_gate.verdict.changes import UNNAMED_LOSS, Change, Effect, Kind
from trtllm_gate.verdict.policy import Policy
from trtllm_gate.verdict.successors import ROUTES, Route, Successor, route_of

_NOT_TESTABLE, _NOT_IN_RELEASE = ": not testable on this target", ": not in this release"


@dataclass(frozen=True)
class Migration:
    change: Change
    tests: list[str]
    """Those that the candidate can no longer run."""
    successors: list[str]
    """The tests of the feature that takes its place."""


def gather(changes: list[Change], candidate: Run, policy: Policy) -> list[Migration]:
    capabilities = candidate.runtime.capabilities if candidate.runtime else frozenset()
    missed = {c.test: c.signature for c in changes if c.kind is Kind.LOST}
    lost: dict[Route, list[str]] = {route: [] for route in ROUTES}
    for test, capability in missed.items():
        if capability != UNNAMED_LOSS:
            lost.setdefault(route_of(test, capability, capabilities), []).append(test)
    return [_migration(route, tests, candidate, policy) for route, tests in lost.items() if tests]


def _migration(route: Route, tests: list[str], candidate: Run, policy: Policy) -> Migration:
    words, if_accepted = _outlook(route, candidate, policy)
    folders = Counter(test.partition("::")[0].rpartition("/")[0] or test for test in tests)
    where, message = folders.most_common(1)[0][0], f"{route.title}: gone{words}."
    change = Change(where, Kind.LOST, route.capability, Effect.BLOCKED, message)
    if all(map(policy.ignores, tests)):
        change = replace(change, effect=Effect.SHOWN, excuse="outside the policy's areas")
    elif route.capability in policy.accept:
        excuse = "the loss is accepted" if if_accepted is Effect.SHOWN else ""
        change = replace(change, effect=if_accepted, excuse=excuse)
    successors = list(filter(route.successor.lists, candidate.tests)) if route.successor else []
    return Migration(change, tests, successors)


def _outlook(route: Route, run: Run, policy: Policy) -> tuple[str, Effect]:
    """The end of the summary, and the effect that the loss has once it is accepted."""
    if route.successor is None:
        return ", no successor", Effect.SHOWN
    words, effect = _fared(route.successor, run, policy)
    summary = f"; {route.successor.title}{words}"
    if route.substitute:
        its_words, its_effect = _fared(route.substitute, run, policy, briefly=True)
        summary += f"; {route.substitute.title}{its_words}"
        if words in (_NOT_TESTABLE, _NOT_IN_RELEASE):
            effect = its_effect
    return summary, effect


def _fared(
    successor: Successor, run: Run, policy: Policy, briefly: bool = False
) -> tuple[str, Effect]:
    if run.runtime and is_unknown(successor.capability, run.runtime):
        return _NOT_TESTABLE, Effect.INCONCLUSIVE
    if run.runtime and successor.capability not in run.runtime.capabilities:
        return _NOT_IN_RELEASE, Effect.BLOCKED
    tests = [test for test in run.tests if successor.lists(test)]
    states = Counter(filter(None, (_state(test, run, policy) for test in tests)))
    if not states and any(is_not_testable(run.tests[test]) for test in tests):
        return _NOT_TESTABLE, Effect.INCONCLUSIVE
    if not states:
        return ": its tests did not run", Effect.INCONCLUSIVE
    if briefly and states.keys() == {"pass"}:
        return " passes", Effect.SHOWN
    others = "".join(f", {states[state]} {state}" for state in sorted(states.keys() - {"pass"}))
    return f": {states['pass']} of {states.total()} pass{others}", _effect(states)


def _state(test: str, run: Run, policy: Policy) -> str:
    """A known issue does not excuse a successor: the team is about to depend on it."""
    result = run.tests[test]
    failed = failures(result)
    if not all(policy.waives(test, attempt) for attempt in failed):
        return "failed"
    if doubts(test, result):
        return "unknown"
    if failed:
        return "waived"
    return "pass" if ever_passed(result) else ""


def _effect(states: Counter[str]) -> Effect:
    if states["failed"]:
        return Effect.BLOCKED
    return Effect.INCONCLUSIVE if states["unknown"] or not states["pass"] else Effect.SHOWN
