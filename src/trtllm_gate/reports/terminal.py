"""The verdict for a terminal. It fits one screen, however much has changed, unless asked for all.

Text from a log always follows a label, so it cannot pose as a line of ours or of CI's.
"""

from collections.abc import Iterator
from enum import IntEnum

from trtllm_gate.records.summary import identity, known_issues, outcome_counts
from trtllm_gate.reports.evidence import log_of, rerun_command
from trtllm_gate.reports.groups import ChangeGroup, Standing
from trtllm_gate.reports.overview import COLUMNS
from trtllm_gate.reports.report import Report, describe
from trtllm_gate.reports.screen import MOST_LINES, Block, fitted, whole
from trtllm_gate.reports.sections import Entry, Section
from trtllm_gate.reports.text import clean, counted, one_line
from trtllm_gate.reports.waivers import waiver_lines

_SHORT, _LONG = 160, 2000
_MOST_TESTS, _MOST_CAUSES, _WIDEST_NAME = 3, 5, 30
_THE_REST = "The reports have every failure, its rerun command and its waiver. -v prints them too."


class Detail(IntEnum):
    """How much is said of each cause."""

    ONE_LINE = 0
    BRIEF = 1
    WITH_EVIDENCE = 2
    FULL = 3
    VERBOSE = 4


def render(report: Report, verbose: bool = False) -> str:
    if verbose:
        return whole([block for block, _ in _blocks(report, Detail.VERBOSE)])
    for detail in (Detail.FULL, Detail.WITH_EVIDENCE, Detail.BRIEF, Detail.ONE_LINE):
        blocks = list(_blocks(report, detail))
        text = fitted([block for block, _ in blocks])
        if all(block.shown == len(block.items) for block, needed in blocks if needed):
            break
    return text


def _blocks(report: Report, detail: Detail) -> Iterator[tuple[Block, bool]]:
    """Each block, and whether it is better to say less of each cause than to cut it short."""
    width = _LONG if detail is Detail.VERBOSE else _SHORT
    yield Block("\n".join(_opening(report, detail))), True
    if report.overview:
        yield _table(report), True
    for name, changed in report.changed_in_services.items():
        heading = one_line(f"What the gate changed for the service {name}:", width)
        yield Block(heading, _indented(changed, 2 * width), turn=1, pace=1.5), False
    for section in report.sections:
        if section.leads:
            yield _section(section, report, detail), True
    yield from ((block, False) for block in _background(report, detail, width))
    yield Block("Not tested", _cut(report.not_tested, 2 * width), pace=0.3, inline=True), True
    if detail is not Detail.VERBOSE and report.groups:
        yield Block(_THE_REST, gap=False), True


def _opening(report: Report, detail: Detail) -> Iterator[str]:
    verbose = detail is Detail.VERBOSE
    yield one_line(report.headline, _LONG if verbose else 400)
    for name, side in report.sides.items():
        runtime = identity(side.run)
        if name == "baseline" and not verbose:  # whose code ran is said once
            runtime = runtime.partition(". Upstream's:")[0]
        yield one_line(f"{name}: {runtime}", 240)
        if verbose:
            yield f"  {outcome_counts(side.run)}"
    if report.policy.source:
        yield one_line(f"policy: {report.policy.source}", _SHORT)


def _table(report: Report) -> Block:
    names = [one_line(row.name, _WIDEST_NAME) for row in report.overview]
    widest = max(map(len, ["area", *names]))

    def line(name: str, cells: list[object], standing: str) -> str:
        numbers = (f"{cell:>{len(head)}}" for head, cell in zip(COLUMNS, cells, strict=True))
        return "  ".join([name.ljust(widest), *numbers, standing]).rstrip()

    rows = [
        line(name, [count or "-" for count in row.counts.values()], row.standing)
        for name, row in zip(names, report.overview, strict=True)
    ]
    return Block(line("area", list(COLUMNS), ""), rows, pace=0.7)


def _section(section: Section, report: Report, detail: Detail) -> Block:
    entries = section.entries if detail is Detail.VERBOSE else section.entries[:MOST_LINES]
    items = ["\n".join(_entry(entry, report, detail)) for entry in entries]
    if detail is Detail.ONE_LINE:
        items = [item.replace("\n    ", " | ") for item in items]
    items += [""] * (len(section.entries) - len(entries))  # these can only be counted
    pace = 0.5 if section.standing is Standing.BLOCKS else 1.5
    return Block(f"{section.standing.value} ({section.size}):", items, pace=pace)


def _entry(entry: Entry, report: Report, detail: Detail) -> Iterator[str]:
    width = {Detail.VERBOSE: _LONG, Detail.FULL: _LONG // 2}.get(detail, 2 * _SHORT)
    groups = entry.groups if detail is Detail.VERBOSE else entry.groups[:_MOST_CAUSES]
    for number, group in enumerate(groups):
        yield f"{'  ' if number else '- '}{_title(group, detail)}"
        yield from _labelled(_facts(group, detail), width)
        if detail >= Detail.WITH_EVIDENCE and group.grave:
            yield from _labelled({"rerun": rerun_command(group.first, group.side.run)}, _LONG)
        if detail >= Detail.FULL:
            yield from _tests_and_waiver(group, report, detail)
    if left_out := len(entry.groups) - len(groups):
        yield f"  and {counted(left_out, 'more cause')}"
    yield from _labelled({"do": entry.remedy}, width)


def _title(group: ChangeGroup, detail: Detail) -> str:
    harm = f"{group.harm}: " if str(group.harm) and group.words.fate else ""
    if detail >= Detail.FULL:
        return one_line(f"{harm}{group.title} ({group.label})", _LONG)
    return f"{harm}{one_line(group.title, _SHORT)} ({one_line(group.brief_label, 80)})"


def _facts(group: ChangeGroup, detail: Detail) -> dict[str, str]:
    words, first = group.words, group.first
    if detail <= Detail.BRIEF:
        return {"seen": group.glimpse, "note": words.caution}
    facts = {"where": group.extent, "cause": words.cause, "seen": group.seen, "note": words.caution}
    if detail >= Detail.FULL:
        log = (name := log_of(first, group.side)) and str(group.side.folder / name)
        facts |= {"issue": words.issue, "advice": words.advice, "link": words.link}
        facts |= {"fix": words.fix, "policy": first.excuse, "log": log}
    return facts


def _tests_and_waiver(group: ChangeGroup, report: Report, detail: Detail) -> Iterator[str]:
    tests = group.tests if detail is Detail.VERBOSE else group.tests[:_MOST_TESTS]
    for change in tests:
        yield f"    test: {one_line(_with_rates(change.test, report), _LONG)}"
    if left_out := len(group.tests) - len(tests):
        yield f"    and {left_out} more"
    if lines := waiver_lines(group, report.policy):
        yield "    to waive it:"
        yield from (f"      {line}" for line in clean(lines).split("\n") if line)


def _background(report: Report, detail: Detail, width: int) -> Iterator[Block]:
    """What does not decide the verdict. It gets the room that is left."""
    verbose = detail is Detail.VERBOSE
    for number, section in enumerate(it for it in report.sections if not it.leads):
        if verbose:
            yield _section(section, report, detail)
            continue
        titles = [
            " | seen: ".join(filter(None, (f"- {_title(it, Detail.BRIEF)}", it.glimpse)))
            for it in section.groups
        ]
        heading = f"{section.standing.value} ({section.size})"
        few = len(titles) <= _MOST_CAUSES or section.standing is Standing.ALLOWED
        most = len(titles) if few else 0  # of many that were never good, none stands out
        yield Block(heading, titles, turn=20 + number, pace=4, most=most, gap=number == 0)
    gap = True
    for heading, new in (("The upgrade mends", False), ("The upgrade adds", True)):
        if mends := [str(mend) for mend in report.mends if mend.new is new]:
            yield Block(heading, _cut(mends, width), pace=4, most=6, inline=True, gap=gap)
            gap = False
    lists = {
        "Notes:": report.notes,
        "Speed and memory:": [f"{it.metric}: {it.change}, {it.standing}" for it in report.plots],
    }
    if report.rates_summary:
        rates = [_with_rates(it.test, report) for it in report.failure_rates]
        yield Block(f"Rates: {report.rates_summary}", _indented(rates, 2 * width), turn=15, pace=4)
    if report.drift_summary and (verbose or report.verdict.drift):
        drift = _indented(_drift(report), width)
        yield Block(f"Drift: {report.drift_summary}", drift, turn=25, pace=8, most=3, gap=gap)
    if verbose:
        untestable = [f"{counted(len(g.tests), 'test')}: {g.reason}" for g in report.not_testable]
        lists["Not testable on this target:"] = untestable
        lists["In the candidate:"] = known_issues(report.new)
    yield from (Block(head, _indented(it, width), turn=2) for head, it in lists.items() if it)


def _with_rates(test: str, report: Report) -> str:
    return f"{test} ({report.rates[test]})" if test in report.rates else test


def _drift(report: Report) -> list[str]:
    lines = []
    for drift in report.verdict.drift:
        texts = drift.baseline.text, drift.candidate.text
        change = ": {!r} became {!r}".format(*texts) if any(texts) else ""
        lines.append(f"{drift.clip or drift.test} ({describe(drift)}){change}")
    return lines


def _labelled(texts: dict[str, str], width: int) -> list[str]:
    return [f"    {label}: {one_line(text, width)}" for label, text in texts.items() if text]


def _indented(lines: list[str], width: int) -> list[str]:
    return [f"- {line}" for line in _cut(lines, width)]


def _cut(lines: list[str], width: int) -> list[str]:
    return [one_line(line, width) for line in lines]
