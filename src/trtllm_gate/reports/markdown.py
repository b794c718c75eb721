"""`report.md`, for a pull request or a job summary.

Text from a run goes in code spans, where nothing is markup, a link or a mention.
"""

import re
from collections.abc import Iterator

from trtllm_gate.records.summary import identity, known_issues, outcome_counts
from trtllm_gate.reports.evidence import rerun_command
from trtllm_gate.reports.groups import ChangeGroup
from trtllm_gate.reports.matrix import STATES, Cell, Table
from trtllm_gate.reports.report import Report, describe
from trtllm_gate.reports.text import clean, counted, one_line
from trtllm_gate.verdict.changes import Change

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""

_SHOWN = 20
_LONGEST_LINE = 2000
_WORD_OR_SPAN = re.compile(r"\(*`[^`]+`[).,:;]*(?!\S)|\S+")
_PLAIN_WORD = re.compile(r"""["']?(?!www\.)[^\W_]+(?:[-./'_=][^\W_]+)*["'%]?|[>=]""")


def render(report: Report) -> str:
    parts = (_opening, _findings, _rates, _speed, _drift, _matrix, _not_testable)
    text = ""
    for block in (block for part in parts for block in part(report) if block):
        if len(text) + len(block) > MAX_CHARACTERS:
            return f"{text}The rest is in `report.html`.\n"
        text += f"{block}\n\n"
    return f"{text}`report.html` has every test.\n"


def code(text: str) -> str:
    text = one_line(text, _LONGEST_LINE)
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def prose(text: str) -> str:
    """Each word that could be anything but a word becomes a code span. Code spans stay whole."""
    words = _WORD_OR_SPAN.findall(one_line(text, _LONGEST_LINE))
    line = " ".join(map(_word, words))
    return re.sub(r"^(\d*)([>=.)])", r"\1\\\2", line)


def _word(word: str) -> str:
    core = word.lstrip("(").rstrip(").,:;")
    if not core or _PLAIN_WORD.fullmatch(core):
        return word
    span = re.fullmatch(r"`([^`]+)`", core)
    return word.replace(core, code(span[1] if span else core), 1)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _block(text: str) -> str:
    text = clean(text)
    return f"{_ticks(text, 3)}\n{text}\n{_ticks(text, 3)}" if text else ""


def _bullets(lines: list[str]) -> str:
    if len(lines) > _SHOWN:
        lines = [*lines[:_SHOWN], f"and {len(lines) - _SHOWN} more"]
    return "\n".join(f"- {line}" for line in lines)


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = ([c.replace("|", r"\|") for c in line] for line in [head, ["---"] * len(head), *rows])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _opening(report: Report) -> Iterator[str]:
    yield f"## {report.verdict.name.upper()}: {report.meaning}"
    if report.banner:
        yield f"> **{report.banner}**"
    yield from (f"> {prose(limit)}" for limit in report.limits)
    yield _bullets([_lead(group) for group in report.groups])
    yield prose(report.not_tested_line)
    rows = [[n, prose(identity(s.run)), outcome_counts(s.run)] for n, s in report.sides.items()]
    yield _table(["Side", "Runtime", "Tests"], rows)
    policy = [f"policy: {report.policy.source}"] if report.policy.source else []
    notes = [*policy, *report.notes, *known_issues(report.candidate.run)]
    yield _bullets([prose(note) for note in notes])


def _lead(group: ChangeGroup) -> str:
    first = group.first
    why = group.cause if group.grave else first.excuse
    return (
        f"{first.effect.value}: **{prose(group.title)}** {code(group.label)} {prose(why)}".strip()
    )


def _findings(report: Report) -> Iterator[str]:
    for group in report.groups:
        if not (group.grave and group.detailed):
            continue
        yield f"### {prose(group.title)}"
        facts = {"Where": prose(group.extent), "Advice": prose(group.advice)}
        facts |= {"Upstream": group.link and f"<{group.link}>", "Seen": code(group.seen)}
        yield _bullets([f"{label}: {text}" for label, text in facts.items() if text])
        yield _block(rerun_command(group.first, report.candidate.run))
        evidence = group.evidence.get(group.first.test)
        tests = _bullets([_test(change, report) for change in group.tests])
        if body := "\n\n".join(filter(None, (tests, _block(evidence.log) if evidence else ""))):
            yield f"<details><summary>Tests and log</summary>\n\n{body}\n\n</details>"


def _test(change: Change, report: Report) -> str:
    rates = f"({report.rates[change.test]})" if change.test in report.rates else ""
    return " ".join(filter(None, (code(change.test), change.confirmation, rates)))


def _rates(report: Report) -> Iterator[str]:
    if report.rates_summary:
        yield f"### Rates of failure\n\n{report.rates_summary}."
        rows = [[code(it.test), str(it.baseline), str(it.candidate)] for it in report.failure_rates]
        if rows:
            yield _table(["Test", "Baseline", "Candidate"], rows[:_SHOWN])


def _not_testable(report: Report) -> Iterator[str]:
    if groups := report.not_testable:
        yield "### Not testable on this target"
        yield _bullets([f"{counted(len(it.tests), 'test')}: {prose(it.reason)}" for it in groups])


def _speed(report: Report) -> Iterator[str]:
    if rows := [[code(p.metric), code(p.values), p.change, p.standing] for p in report.plots]:
        yield "### Speed and memory"
        yield _table(["Metric", "Baseline → candidate", "Change (interval)", "Standing"], rows)


def _drift(report: Report) -> Iterator[str]:
    if report.drift_summary:
        yield f"### Drift\n\n{report.drift_summary}."
    rows = [
        [code(d.clip or d.test), describe(d), code(d.baseline.text), code(d.candidate.text)]
        for d in report.verdict.drift[:_SHOWN]
    ]
    if rows:
        yield _table(["Output", "First difference", "Baseline", "Candidate"], rows)


def _matrix(report: Report) -> Iterator[str]:
    if tables := [it for it in report.matrix if it.axis and it.differs and it.has_results]:
        legend = ", ".join(f"{sign} {meaning}" for sign, meaning in STATES.values())
        yield f"### Where support changed\n\nBaseline → candidate: {legend}."
    yield from map(_grid, tables)


def _grid(table: Table) -> str:
    sizes = table.columns
    head = [prose(f"{table.area}: {table.module}"), *(f"{table.axis} {size}" for size in sizes)]
    rows = [[prose(name), *(_cell(row.get(s)) for s in sizes)] for name, row in table.rows.items()]
    return _table(head, rows)


def _cell(cell: Cell | None) -> str:
    return f"{STATES[cell.baseline][0]} → {STATES[cell.candidate][0]}" if cell else ""
