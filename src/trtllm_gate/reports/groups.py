"""Changes grouped by cause, each group with a title that a person would give it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from trtllm_gate.records.known_issues import KnownIssue, explaining
from trtllm_gate.records.run import SIMULATOR
from trtllm_gate.records.signatures import API_MISMATCH, CATALOGUE, INPUT_REJECTED, NOT_IN_SIMULATOR
from trtllm_gate.reports.evidence import Evidence, Side, examine
from trtllm_gate.reports.matrix import Table
from trtllm_gate.reports.text import counted, one_line, web_link
from trtllm_gate.storage.suite import suite_issues
from trtllm_gate.verdict.attempts import STAND_IN_SIGNATURES
from trtllm_gate.verdict.changes import WHOLE_RUN, Change, Effect, Kind

LOGS_READ = 100
"""Beyond these, and the first of each group, a failure is listed without its log."""

_LONGEST_MESSAGE = 900
_FAILURES = {
    Kind.REGRESSION: "breaks",
    Kind.CHANGED: "fails in a new way",
    Kind.NEW_FAILING: "is new, and fails",
    Kind.STILL_FAILING: "fails on both sides",
}
_OTHERS = {
    Kind.UNKNOWN: "No usable result",
    Kind.REFUSED: "Now refused",
    Kind.OTHER_ERROR: "Another kind of error",
    Kind.FIXED: "Newly passing",
    Kind.LOST: "No longer supported",
    Kind.NOT_APPLICABLE: "Private API that no longer fits",
}
_MEANINGS = {signature.id: signature.meaning for signature in CATALOGUE}
_REJECTED = "The release rejects a keyword, flag, option or name that you gave it."
_NOT_IN_SIMULATOR = "The simulator lacks something that the test uses. The release may have it."
_USE_SOURCE = "Run it on the release's own code, with a target such as source:1.0.0."


@dataclass(frozen=True)
class ChangeGroup:
    """The first change's kind, effect and signature are those of all."""

    title: str
    changes: list[Change]
    evidence: dict[str, Evidence]
    cause: str = ""
    advice: str = ""
    link: str = ""
    extent: str = ""

    @property
    def first(self) -> Change:
        return self.changes[0]

    @property
    def grave(self) -> bool:
        return self.first.effect is not Effect.SHOWN

    @property
    def detailed(self) -> bool:
        """Whether there is more to say than the title."""
        return bool(self.tests or self.seen)

    @cached_property
    def tests(self) -> list[Change]:
        return [change for change in self.changes if "::" in change.test]

    @property
    def seen(self) -> str:
        """The message that stands for the group, unless the title has said it."""
        message = one_line(self.first.message, _LONGEST_MESSAGE)
        return "" if message == self.title else message

    @property
    def label(self) -> str:
        signature = f" [{self.first.signature}]" if self.first.signature else ""
        notes = Counter(change.confirmation for change in self.changes if change.confirmation)
        count = [counted(len(self.tests), "test")] if self.tests else []
        words = [*count, *(f"{number} {note}" for note, number in notes.items())]
        return ", ".join([f"{self.first.kind.value}{signature}", *words])


def group_changes(changes: list[Change], candidate: Side, matrix: list[Table]) -> list[ChangeGroup]:
    sorted_out: dict[tuple[object, ...], tuple[KnownIssue | None, list[Change]]] = {}
    for change in changes:
        issue = explaining(suite_issues().values(), change.test, change.signature)
        key = change.effect, change.kind, change.signature, change.excuse, issue, _subject(change)
        sorted_out.setdefault(key, (issue, []))[1].append(change)
    each = max(1, LOGS_READ // max(1, len(sorted_out)))
    return [
        _group(members, issue, _evidence(members[:each], candidate), matrix, candidate.run.kind)
        for issue, members in sorted_out.values()
    ]


def _subject(change: Change) -> str:
    """What sets a change apart from others with its signature."""
    if "::" not in change.test:
        return change.message
    if change.signature == INPUT_REJECTED and change.kind in _FAILURES:
        return change.message.partition("\n")[0]
    return ""


def _evidence(changes: list[Change], candidate: Side) -> dict[str, Evidence]:
    wanted = (change for change in changes if change.kind in (*_FAILURES, Kind.UNKNOWN))
    return {change.test: examine(change, candidate) for change in wanted}


def _group(
    changes: list[Change],
    issue: KnownIssue | None,
    evidence: dict[str, Evidence],
    matrix: list[Table],
    kind_of_run: str,
) -> ChangeGroup:
    first = changes[0]
    title = _title(changes, issue)
    if first.test not in evidence:
        return ChangeGroup(title, changes, evidence)
    if plain := _plain_cause(first, kind_of_run):
        return ChangeGroup(title, changes, evidence, *plain)
    finding = evidence[first.test].finding
    cause = finding.cause if finding else _MEANINGS.get(first.signature, "")
    advice = (finding and finding.advice) or (issue and issue.note) or ""
    link = web_link((issue and issue.link) or (finding and finding.link) or "")
    extent = _extent({change.test for change in changes}, matrix) if first.kind in _FAILURES else ""
    return ChangeGroup(title, changes, evidence, cause, advice, link, extent)


def _plain_cause(change: Change, kind_of_run: str) -> tuple[str, str] | None:
    """The cause and the advice, where what `explain` knows of upstream's errors would mislead."""
    mismatch = change.signature == API_MISMATCH
    if change.signature == INPUT_REJECTED or (mismatch and change.kind is Kind.REGRESSION):
        return _REJECTED, "Change or remove it. `trtllm-gate preflight` finds its other uses."
    if change.signature == NOT_IN_SIMULATOR or (mismatch and kind_of_run == SIMULATOR):
        return _NOT_IN_SIMULATOR, _USE_SOURCE
    if change.signature in STAND_IN_SIGNATURES:
        return _MEANINGS[change.signature], "Run these tests on a GPU, or deselect them."
    return None


def _title(changes: list[Change], issue: KnownIssue | None) -> str:
    first = changes[0]
    if first.test == WHOLE_RUN and first.kind is Kind.REGRESSION:
        return "The candidate does not import"
    if "::" not in first.test:
        where = f"{first.test}: " if first.kind is Kind.UNKNOWN and first.test != WHOLE_RUN else ""
        return one_line(where + first.message)
    folders = sorted({c.test.partition("::")[0].rpartition("/")[0] or c.test for c in changes})
    what = issue.feature if issue else one_line(", ".join(folders))
    if subject := _subject(first):
        return f"{what}: {_FAILURES[first.kind]}: {one_line(subject)}"
    if first.kind in _FAILURES:
        return f"{what}: {_FAILURES[first.kind]}"
    return f"{_OTHERS[first.kind]}: {what}"


def _extent(failing: set[str], matrix: list[Table]) -> str:
    """Such as "fails at batch 2, 4; passes at batch 1", where the size alone decides."""
    bad: set[tuple[str, int]] = set()
    good: set[tuple[str, int]] = set()
    for table in matrix:
        for row in table.rows.values() if table.axis else ():
            if hit := {(table.axis, size) for size, cell in row.items() if cell.test in failing}:
                bad |= hit
                good |= {(table.axis, size) for size, c in row.items() if c.candidate == "passed"}
    if not good or good & bad or len({axis for axis, _ in bad}) > 1:
        return ""
    return f"fails at {_sizes(bad)}; passes at {_sizes(good)}"


def _sizes(places: set[tuple[str, int]]) -> str:
    return one_line(f"{min(places)[0]} {', '.join(str(size) for _, size in sorted(places))}")
