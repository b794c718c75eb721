"""The summary for a terminal: the verdict, then the changes by cause."""

from collections.abc import Iterator

from trtllm_gate.records.summary import identity, known_issues, outcome_counts
from trtllm_gate.reports.evidence import rerun_command
from trtllm_gate.reports.groups import ChangeGroup
from trtllm_gate.reports.report import Report, describe
from trtllm_gate.reports.text import counted, one_line

_SHOWN = 5
_LONGEST_LINE = 2000


def render(report: Report) -> str:
    """Text from a log always follows a label, so it cannot pose as a line of ours or of CI's."""
    speeds = [f"{plot.metric}: {plot.change}, {plot.standing}" for plot in report.plots]
    untestable = [f"{counted(len(it.tests), 'test')}: {it.reason}" for it in report.not_testable]
    blocks = [
        list(_opening(report)),
        *(list(_group(group, report)) for group in report.groups),
        list(_rates(report)),
        _titled("Speed and memory:", speeds),
        list(_drift(report)),
        _titled("Not testable on this target:", untestable),
        _titled("In the candidate:", known_issues(report.candidate.run)),
        _titled("Notes:", report.notes),
        [report.not_tested_line],
    ]
    return "\n\n".join("\n".join(map(_printable, block)) for block in blocks if block)


def _group(group: ChangeGroup, report: Report) -> Iterator[str]:
    first = group.first
    yield f"{first.effect.value}: {group.title} ({group.label})"
    if not group.grave:
        yield from _labelled(policy=first.excuse, link=group.link)
        return
    yield from _labelled(where=group.extent, cause=group.cause, advice=group.advice)
    yield from _labelled(link=group.link, seen=group.seen)
    yield from _labelled(log=first.log and str(report.candidate.folder / first.log))
    yield from _labelled(rerun=rerun_command(first, report.candidate.run))
    yield from _some([_with_rates(change.test, report) for change in group.tests])


def _with_rates(test: str, report: Report) -> str:
    return f"{test} ({report.rates[test]})" if test in report.rates else test


def _rates(report: Report) -> Iterator[str]:
    if report.rates_summary:
        yield f"Rates: {report.rates_summary}"
        yield from _some([_with_rates(rates.test, report) for rates in report.failure_rates])


def _opening(report: Report) -> Iterator[str]:
    yield report.headline
    for name, side in report.sides.items():
        yield from (f"{name}: {identity(side.run)}", f"  {outcome_counts(side.run)}")
    if report.policy.source:
        yield f"policy: {report.policy.source}"


def _drift(report: Report) -> Iterator[str]:
    if report.drift_summary:
        yield f"Drift: {report.drift_summary}"
    lines = []
    for drift in report.verdict.drift:
        texts = drift.baseline.text, drift.candidate.text
        change = ": {!r} became {!r}".format(*texts) if any(texts) else ""
        lines.append(f"{drift.clip or drift.test} ({describe(drift)}){change}")
    yield from _some(lines)


def _labelled(**texts: str) -> list[str]:
    return [f"  {label}: {text}" for label, text in texts.items() if text]


def _titled(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines)] if lines else []


def _some(items: list[str]) -> Iterator[str]:
    yield from (f"  - {item}" for item in items[:_SHOWN])
    if len(items) > _SHOWN:
        yield f"  and {len(items) - _SHOWN} more"


def _printable(line: str) -> str:
    indent = "  " if line.startswith(" ") else ""
    return indent + one_line(line, _LONGEST_LINE)
