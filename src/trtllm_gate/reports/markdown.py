"""`report.md`, for a pull request or a job summary. It leads with what the terminal shows."""

from collections.abc import Iterator

from trtllm_gate.records.summary import identity, known_issues, outcome_counts
from trtllm_gate.reports.evidence import rerun_command
from trtllm_gate.reports.groups import ChangeGroup
from trtllm_gate.reports.markup import block, bullets, code, folded, prose, table
from trtllm_gate.reports.matrix import STATES, Cell, Table
from trtllm_gate.reports.overview import COLUMNS
from trtllm_gate.reports.report import Report, describe
from trtllm_gate.reports.sections import Entry, Section
from trtllm_gate.reports.text import counted
from trtllm_gate.reports.untested import not_tested_line
from trtllm_gate.reports.waivers import waiver_lines
from trtllm_gate.verdict.changes import Change

MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""

_SHOWN, _MOST_CAUSES = 20, 60


def render(report: Report) -> str:
    """The further down a part is, the sooner it gives way when the text grows too long."""
    parts = (_opening, _gains_and_gaps, _background, _findings, _runs, _rates, _speed, _drift)
    text = ""
    for piece in (it for part in (*parts, _matrix, _not_testable) for it in part(report) if it):
        if len(text) + len(piece) > MAX_CHARACTERS:
            return f"{text}The rest is in `report.html`.\n"
        text += f"{piece}\n\n"
    return f"{text}`report.html` has every test.\n"


def _opening(report: Report) -> Iterator[str]:
    yield f"## {report.verdict.name.upper()}: {report.meaning}"
    if report.banner:
        yield f"> **{report.banner}**"
    yield from (f"> {prose(limit)}" for limit in report.limits)
    if rows := report.overview[:_MOST_CAUSES]:
        cells = [
            [prose(r.name), *(str(n or "") for n in r.counts.values()), r.standing] for r in rows
        ]
        yield table(["Area", *map(str.capitalize, COLUMNS), "Verdict"], cells)
    for name, changed in report.changed_in_services.items():
        yield prose(f"What the gate changed for the service {name}:")
        yield bullets([prose(it) for it in changed])
    for section in report.sections:
        if section.leads:
            yield f"### {section.standing.value} ({section.size})"
            yield _entries(section)


def _entries(section: Section) -> str:
    return bullets([_entry(entry) for entry in section.entries], _MOST_CAUSES)


def _entry(entry: Entry) -> str:
    lines = [_cause(group) for group in entry.groups[:_MOST_CAUSES]]
    lines += [f"**Do:** {prose(entry.remedy)}"] if entry.remedy else []
    return "\\\n  ".join(lines)


def _cause(group: ChangeGroup) -> str:
    harm = f"{group.harm}: " if str(group.harm) and group.words.fate else ""
    seen = code(group.glimpse)
    why = prose(group.first.excuse or group.words.caution)
    return f"{harm}**{prose(group.title)}** {code(group.brief_label)} {seen} {why}".strip()


def _gains_and_gaps(report: Report) -> Iterator[str]:
    for heading, new in (("mends", False), ("adds", True)):
        if mends := [prose(str(mend)) for mend in report.mends if mend.new is new]:
            yield f"### What the upgrade {heading}"
            yield bullets(mends, _MOST_CAUSES)
    yield prose(not_tested_line(report.not_tested))
    yield bullets([prose(note) for note in report.notes])


def _background(report: Report) -> Iterator[str]:
    for section in report.sections:
        if not section.leads:
            yield folded(f"{section.standing.value} ({section.size})", _entries(section))


def _findings(report: Report) -> Iterator[str]:
    for group in report.groups:
        if not group.grave or not (group.tests or group.seen or waiver_lines(group, report.policy)):
            continue
        words = group.words
        texts = {"Where": group.extent, "Cause": words.cause, "Advice": words.advice}
        facts = {label: prose(text) for label, text in (texts | {"Issue": words.issue}).items()}
        facts |= {
            "Upstream": words.link and f"<{words.link}>",
            "Fix": words.fix and f"<{words.fix}>",
        }
        facts |= {"Seen": code(group.seen), "Change": code(group.label)}
        evidence, waiver = group.evidence.get(group.first.test), waiver_lines(group, report.policy)
        yield f"#### {prose(group.title)}"
        yield bullets([f"{label}: {text}" for label, text in facts.items() if text])
        yield folded(
            "Tests, log, rerun command and waiver",
            bullets([_test(change, report) for change in group.tests]),
            block(evidence.log) if evidence else "",
            block(rerun_command(group.first, group.side.run)),
            waiver and f"To waive it, add this to the policy:\n\n{block(waiver)}",
        )


def _runs(report: Report) -> Iterator[str]:
    yield "### What ran"
    rows = [[n, prose(identity(s.run)), outcome_counts(s.run)] for n, s in report.sides.items()]
    yield table(["Side", "Runtime", "Tests"], rows)
    policy = [f"policy: {report.policy.source}"] if report.policy.source else []
    yield bullets([prose(line) for line in policy])
    issues = [prose(line) for line in known_issues(report.new)]
    yield folded("Known issues of the candidate", bullets(issues))


def _test(change: Change, report: Report) -> str:
    rates = f"({report.rates[change.test]})" if change.test in report.rates else ""
    return " ".join(filter(None, (code(change.test), change.confirmation, rates)))


def _rates(report: Report) -> Iterator[str]:
    if report.rates_summary:
        yield f"### Rates of failure\n\n{report.rates_summary}."
        rows = [[code(it.test), str(it.baseline), str(it.candidate)] for it in report.failure_rates]
        if rows:
            yield table(["Test", "Baseline", "Candidate"], rows[:_SHOWN])


def _not_testable(report: Report) -> Iterator[str]:
    if groups := report.not_testable:
        yield "### Not testable on this target"
        yield bullets([f"{counted(len(it.tests), 'test')}: {prose(it.reason)}" for it in groups])


def _speed(report: Report) -> Iterator[str]:
    if rows := [[code(p.metric), code(p.values), p.change, p.standing] for p in report.plots]:
        yield "### Speed and memory"
        yield table(["Metric", "Baseline → candidate", "Change (interval)", "Standing"], rows)


def _drift(report: Report) -> Iterator[str]:
    if report.drift_summary:
        yield f"### Drift\n\n{report.drift_summary}."
    rows = [
        [code(d.clip or d.test), describe(d), code(d.baseline.text), code(d.candidate.text)]
        for d in report.verdict.drift[:_SHOWN]
    ]
    if rows:
        yield table(["Output", "First difference", "Baseline", "Candidate"], rows)


def _matrix(report: Report) -> Iterator[str]:
    if tables := [it for it in report.matrix if it.axis and it.differs and it.has_results]:
        legend = ", ".join(f"{sign} {meaning}" for sign, meaning in STATES.values())
        yield f"### Where support changed\n\nBaseline → candidate: {legend}."
    yield from map(_grid, tables)


def _grid(grid: Table) -> str:
    sizes = grid.columns
    head = [prose(f"{grid.area}: {grid.module}"), *(prose(grid.heading(size)) for size in sizes)]
    rows = [[prose(name), *(_cell(row.get(s)) for s in sizes)] for name, row in grid.rows.items()]
    return table(head, rows)


def _cell(cell: Cell | None) -> str:
    return f"{STATES[cell.baseline][0]} → {STATES[cell.candidate][0]}" if cell else ""
