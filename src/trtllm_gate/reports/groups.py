"""Changes grouped by cause. A cause is a known issue, a runtime that cannot start, or else all
the failures that have one signature.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from trtllm_gate.records.known_issues import KnownIssue, explaining
from trtllm_gate.records.releases import in_range
from trtllm_gate.records.run import Result, Run
from trtllm_gate.records.signatures import INPUT_REJECTED
from trtllm_gate.reports.evidence import Evidence, Side, examine
from trtllm_gate.reports.harm import Harm, harm_of
from trtllm_gate.reports.matrix import Table, extent
from trtllm_gate.reports.text import counted, one_line
from trtllm_gate.reports.wording import Words, words_for
from trtllm_gate.storage.suite import suite_issues
from trtllm_gate.verdict.attempts import failures
from trtllm_gate.verdict.changes import FAILURES, SERVICES, Change, Effect, Kind

LOGS_READ = 100
"""The groups share these, from the gravest down. Any other failure is listed without its log."""

_LONGEST_MESSAGE, _GLIMPSE = 900, 180


class Standing(Enum):
    """The sections of a report, in their order. Each value is a heading."""

    ALREADY_BROKEN = "Already broken in your services"
    BLOCKS = "Blocks the upgrade"
    IN_DOUBT = "Leaves the verdict in doubt"
    ALLOWED = "Allowed by your policy"
    NEW = "Fails in what the baseline lacks"
    ON_BOTH = "Broken on both sides"
    OTHER = "Other changes"


@dataclass(frozen=True)
class ChangeGroup:
    """The changes that have one cause and one standing. The gravest is the first."""

    standing: Standing
    changes: list[Change]
    harm: Harm
    words: Words
    side: Side
    """The side that has the failure, and so its log."""
    places: list[str]
    """The services and areas of its tests."""
    service: str = ""
    issue: KnownIssue | None = None
    evidence: dict[str, Evidence] = field(default_factory=dict)
    extent: str = ""

    @property
    def first(self) -> Change:
        return self.changes[0]

    @property
    def title(self) -> str:
        return f"{self.service}: {self.words.title}" if self.service else self.words.title

    @property
    def summary(self) -> str:
        """The title, with what became of the thing that it names."""
        return f"{self.title}: {self.words.fate}" if self.words.fate else self.title

    @property
    def grave(self) -> bool:
        return self.first.effect is not Effect.SHOWN

    @cached_property
    def tests(self) -> list[Change]:
        """The gravest change of each test."""
        gravest: dict[str, Change] = {}
        for change in self.changes:
            gravest.setdefault(change.test, change)
        return [change for test, change in gravest.items() if "::" in test]

    @property
    def seen(self) -> str:
        """The message that stands for the group, unless the title has said it."""
        message = one_line(self.first.message, _LONGEST_MESSAGE)
        return "" if message in self.words.title else message

    @property
    def glimpse(self) -> str:
        """The start of the message. A known issue's title needs none, but a test's name does."""
        named = self.issue and not self.first.cannot_start
        return "" if named else one_line(self.seen, _GLIMPSE)

    @property
    def presumed(self) -> bool:
        """Its known issue was never seen on this release, only on others."""
        issues = self.side.run.known_issues
        return any(it.presumed and it.id == self.first.known_issue for it in issues)

    @property
    def brief_label(self) -> str:
        count = counted(len(self.tests), "test") if self.tests else ""
        name = self.issue.id if self.issue else self.first.signature
        return ", ".join(filter(None, (count, name, "presumed" if self.presumed else "")))

    @property
    def label(self) -> str:
        signatures = ", ".join(sorted({change.signature for change in self.changes} - {""}))
        kinds = ", ".join(dict.fromkeys(change.kind.value for change in self.changes))
        notes = Counter(change.confirmation for change in self.tests if change.confirmation)
        count = [counted(len(self.tests), "test")] if self.tests else []
        words = [*count, *(f"{number} {note}" for note, number in notes.items())]
        return ", ".join([f"{kinds} [{signatures}]" if signatures else kinds, *words])


def place_of(test: str, *runs: Run) -> str:
    """The service or the area that a change belongs to, or nothing if it is of the whole run."""
    if result := next((run.tests[test] for run in runs if test in run.tests), None):
        return f"service {result.service}" if result.service else result.area or "other"
    if test.startswith(SERVICES):
        return f"service {test.removeprefix(SERVICES).partition('::')[0]}"
    return test.split("/")[1] if test.startswith("tests/") else ""


def group_changes(
    changes: list[Change], baseline: Side, candidate: Side, matrix: list[Table]
) -> list[ChangeGroup]:
    """What passes now and did not before is left out: see mends.py."""
    issues = _issues_of(candidate.run)
    sorted_out: dict[tuple[Standing, str, KnownIssue | None, object], list[Change]] = {}
    for change in (each for it in changes for each in (it, *it.also)):
        if change.kind is Kind.FIXED and not change.cannot_start:
            continue
        place = place_of(change.test, candidate.run, baseline.run)
        service = place if place.startswith("service ") and "::" in change.test else ""
        issue = _issue_for(change, issues)
        standing = _standing(change, service, candidate.run.tests.get(change.test))
        key = standing, service, issue, (change.excuse, _cause(change, issue))
        sorted_out.setdefault(key, []).append(change)
    logs = max(1, LOGS_READ // max(1, len(sorted_out)))
    return [
        _group(key[:3], members, (baseline, candidate), matrix, logs * (number < LOGS_READ))
        for number, (key, members) in enumerate(sorted_out.items())
    ]


def _standing(change: Change, service: str, result: Result | None) -> Standing:
    if change.effect is not Effect.SHOWN:
        return Standing.BLOCKS if change.effect is Effect.BLOCKED else Standing.IN_DOUBT
    if change.kind is Kind.CHANGED and result and not failures(result):  # such as a smaller pool
        return Standing.OTHER
    if service and change.kind in (Kind.STILL_FAILING, Kind.CHANGED, Kind.NEW_FAILING):
        return Standing.ALREADY_BROKEN
    if change.excuse:
        return Standing.ALLOWED
    if change.kind is Kind.NEW_FAILING:
        return Standing.NEW
    return Standing.ON_BOTH if change.kind in FAILURES else Standing.OTHER


def _issues_of(candidate: Run) -> dict[str, KnownIssue]:
    """Only the candidate's own, since another release's advice may not work on it."""
    version = candidate.runtime.version if candidate.runtime else ""
    issues = {it.id: it for it in suite_issues().values() if in_range(version, it.versions)}
    for it in candidate.known_issues:  # the run may have had another list
        seen = tuple(it.seen) if it.presumed else ()
        recorded = KnownIssue(it.id, it.feature, it.link, "", it.evidence, (), (), seen=seen)
        issues.setdefault(it.id, recorded)
    return issues


def _issue_for(change: Change, issues: dict[str, KnownIssue]) -> KnownIssue | None:
    """A fault of the simulator is no known issue, but is named after the one that it imitates."""
    if change.known_issue:
        return issues.get(change.known_issue)
    if change.kind in FAILURES and not change.cannot_start:
        return explaining(issues.values(), change.test, change.signature)
    return None


def _cause(change: Change, issue: KnownIssue | None) -> object:
    """What sets a change apart from others of its standing."""
    if change.cannot_start:  # numbers in it, such as ports and times, differ from start to start
        return change.cannot_start, re.sub(r"\d+", "", change.message.partition("\n")[0])
    if issue:
        return None
    kind = None if change.kind in FAILURES else change.kind
    if "::" not in change.test:
        return kind, change.signature, change.test, change.message
    if kind is Kind.OTHER_ERROR or change.signature == INPUT_REJECTED:
        return kind, change.signature, change.message.partition("\n")[0]
    if kind in (Kind.LOST, Kind.REFUSED):  # the reason names the feature, and then has the error
        return kind, change.message.partition(":")[0]
    return kind, change.signature, change.known_issue


def _group(
    key: tuple[Standing, str, KnownIssue | None],
    changes: list[Change],
    sides: tuple[Side, Side],
    matrix: list[Table],
    logs: int,
) -> ChangeGroup:
    (standing, service, issue), (baseline, candidate) = key, sides
    harms = {change: harm_of(change, candidate.run.tests.get(change.test)) for change in changes}
    changes = sorted(changes, key=harms.__getitem__)
    first, harm = changes[0], harms[changes[0]]
    side = baseline if first.cannot_start == "baseline" else candidate
    has_logs = first.kind in (*FAILURES, Kind.UNKNOWN) or first.cannot_start
    evidence = {it.test: examine(it, side) for it in reversed(changes[:logs]) if has_logs}
    finding = evidence[first.test].finding if evidence else None
    words = words_for(changes, issue, finding, baseline.run, side.run)
    places = sorted({place_of(it.test, candidate.run, baseline.run) for it in changes} - {""})
    where = extent({it.test for it in changes}, matrix) if first.kind in FAILURES else ""
    return ChangeGroup(
        standing, changes, harm, words, side, places, service, issue, evidence, where
    )
