"""The table at the top of every report: a row for each service, and for each area."""

from collections import Counter
from dataclasses import dataclass

from trtllm_gate.records.run import Result, Run
from trtllm_gate.reports.groups import place_of
from trtllm_gate.verdict.attempts import ever_passed, failures, is_not_testable
from trtllm_gate.verdict.changes import FAILURES, Change, Effect, Kind

COLUMNS = {
    "broken": "Tests that got worse, whether or not the policy allows it",
    "fixed": "Tests that pass now, and did not before",
    "unproven": "Tests with no usable result, or with the same unlisted failure on both sides",
    "no worse": "Tests that fail on the candidate, and did not work on the baseline either",
    "pass": "Tests that pass on both sides",
}
_STANDINGS = ("blocked", "inconclusive", "unproven", "pass")


@dataclass(frozen=True)
class Row:
    name: str
    standing: str
    """One of `blocked`, `inconclusive`, `pass`, and `unproven` where no test passed."""
    counts: dict[str, int]


def overview(changes: list[Change], baseline: Run, candidate: Run) -> list[Row]:
    """The services come first, and of these and of the areas the gravest first."""
    gravest: dict[str, Change] = {}
    effects: dict[str, set[Effect]] = {}
    for change in changes:
        gravest.setdefault(change.test, change)
        effects.setdefault(place_of(change.test, candidate, baseline), set()).add(change.effect)
    counts: dict[str, Counter[str]] = {place: Counter() for place in effects if place}
    for test in baseline.tests.keys() | candidate.tests.keys():
        column = _column(gravest.get(test), candidate.tests.get(test))
        counts.setdefault(place_of(test, candidate, baseline), Counter())[column] += 1
    rows = [
        Row(place, _standing(effects.get(place, set()), count), {it: count[it] for it in COLUMNS})
        for place, count in counts.items()
    ]
    return sorted(rows, key=_urgency)


def _urgency(row: Row) -> tuple[bool, int, int, str]:
    area = not row.name.startswith("service ")
    return area, _STANDINGS.index(row.standing), -row.counts["broken"], row.name


def _standing(effects: set[Effect], count: Counter[str]) -> str:
    for effect in (Effect.BLOCKED, Effect.INCONCLUSIVE):
        if effect in effects:
            return str(effect.value)
    return "pass" if count["pass"] or count["fixed"] else "unproven"


def _column(change: Change | None, result: Result | None) -> str:
    """Nothing, for a test that neither release supports."""
    if change is None or change.kind in (Kind.OTHER_ERROR, Kind.NOT_APPLICABLE):
        if result and ever_passed(result):
            return "pass"
        return "unproven" if change or (result and is_not_testable(result)) else ""
    if change.kind is Kind.FIXED:
        return "fixed"
    if change.effect is Effect.INCONCLUSIVE or is_unlisted_on_both_sides(change):
        return "unproven"
    if change.effect is Effect.BLOCKED or change.kind in (Kind.REGRESSION, Kind.LOST):
        return "broken"
    if change.kind is Kind.CHANGED and result and not failures(result):
        return "pass"
    return "no worse" if change.kind in (*FAILURES, Kind.REFUSED) else "unproven"


def is_unlisted_on_both_sides(change: Change) -> bool:
    """Such a test shows nothing about its feature: the fault may even be the test's own."""
    return change.kind is Kind.STILL_FAILING and not change.known_issue
