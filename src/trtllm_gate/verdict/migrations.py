"""Each lost capability once, with how its successor fared."""

from collections import Counter
from dataclasses import dataclass, replace

from trtllm_gate.records.run import Outcome, Run
from trtllm_gate.verdict.changes import Change, Effect, Kind, counted_attempt, why_unusable
from trtllm_gate.verdict.policy import Policy
from trtllm_gate.verdict.successors import ROUTES, Route, Successor, route_of

_NOT_COUNTED = (Outcome.UNSUPPORTED, Outcome.NOT_APPLICABLE)


@dataclass(frozen=True)
class Migration:
    change: Change
    tests: list[str]
    """Those that the candidate can no longer run."""


def gather(changes: list[Change], candidate: Run, policy: Policy) -> list[Migration]:
    capabilities = candidate.runtime.capabilities if candidate.runtime else frozenset()
    lost: dict[Route, list[str]] = {route: [] for route in ROUTES}
    for change in changes:
        if change.kind is Kind.LOST and change.signature != "unsupported":
            route = route_of(change.test, change.signature, capabilities)
            lost.setdefault(route, []).append(change.test)
    waived = {change.test for change in changes if policy.waiver_for(change)}
    return [
        _migration(route, tests, _outlook(route.successor, candidate, waived), policy)
        for route, tests in lost.items()
        if tests
    ]


def _migration(
    route: Route, tests: list[str], outlook: tuple[str, Effect], policy: Policy
) -> Migration:
    words, if_accepted = outlook
    folders = Counter(test.partition("::")[0].rpartition("/")[0] or test for test in tests)
    where, message = folders.most_common(1)[0][0], f"{route.title}: gone{words}."
    change = Change(where, Kind.LOST, route.capability, Effect.BLOCKED, message)
    if all(map(policy.ignores, tests)):
        change = replace(change, effect=Effect.SHOWN, excuse="outside the policy's areas")
    elif route.capability in policy.accept:
        excuse = "the loss is accepted" if if_accepted is Effect.SHOWN else ""
        change = replace(change, effect=if_accepted, excuse=excuse)
    return Migration(change, tests)


def _outlook(successor: Successor | None, run: Run, waived: set[str]) -> tuple[str, Effect]:
    """The end of the summary, and the effect that the loss has once it is accepted."""
    if successor is None:
        return ", no successor", Effect.SHOWN
    lead = f"{', no successor' * successor.substitute}; {successor.title}"
    if not successor.tests:
        return f"{lead}: not tested", Effect.SHOWN
    if run.runtime and successor.capability not in run.runtime.capabilities:
        return f"{lead}: not in this release", Effect.BLOCKED
    states = Counter(_state(test, run, waived) for test in run.tests if successor.lists(test))
    del states[""]
    if not states:
        return f"{lead}: its tests did not run", Effect.INCONCLUSIVE
    if successor.substitute and states.keys() == {"pass"}:
        return f"{lead} passes", Effect.SHOWN
    others = "".join(f", {states[state]} {state}" for state in sorted(states.keys() - {"pass"}))
    return f"{lead}: {states['pass']} of {states.total()} pass{others}", _effect(states)


def _state(test: str, run: Run, waived: set[str]) -> str:
    """A known issue does not excuse a successor: the team is about to depend on it."""
    attempt = counted_attempt(run.tests[test])
    if attempt is None or why_unusable(test, run.tests[test], "candidate"):
        return "unknown"
    if attempt.outcome.failing:
        return "waived" if test in waived else "failed"
    return "" if attempt.outcome in _NOT_COUNTED else "pass"


def _effect(states: Counter[str]) -> Effect:
    if states["failed"]:
        return Effect.BLOCKED
    return Effect.INCONCLUSIVE if states["unknown"] or not states["pass"] else Effect.SHOWN
