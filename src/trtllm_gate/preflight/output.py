"""A report for a terminal, as JSON, and as GitHub annotations."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby

from trtllm_gate.preflight.report import Finding, Report
from trtllm_gate.preflight.scan.uses import Place, Unresolved
from trtllm_gate.util.errors import ExitStatus

FORMAT = 1
_VERDICTS = {
    ExitStatus.PASS: "pass",
    ExitStatus.BLOCKED: "blocked",
    ExitStatus.INCONCLUSIVE: "inconclusive",
}


def as_json(report: Report) -> str:
    document = {
        "format": FORMAT,
        "verdict": _VERDICTS[report.status],
        "baseline": report.baseline,
        "candidate": report.candidate,
        "api_compared": report.not_compared is None,
        "not_compared": report.not_compared,
        "pins": None if report.pins is None else list(map(asdict, report.pins)),
        "files": report.files,
        "uses": report.checked,
        "findings": list(map(_flat, report.findings)),
        "unresolved": list(map(_flat, report.unresolved)),
        "unread": list(map(_flat, report.unread)),
    }
    return json.dumps(document, indent=2)


def as_text(report: Report, list_unresolved: bool, summarise: bool = False) -> str:
    """A summary gives each change once, with the number of places that it touches."""
    lines = [
        f"TensorRT-LLM {report.baseline} -> {report.candidate}",
        *_section("Pins", list(_pins(report))),
        *_section("Breaking", _findings(report, True, summarise)),
        *_section("Not breaking, but worth a look", _findings(report, False, summarise)),
        *_section("Not read", list(map(_unresolved, report.unread))),
        *_section("Unresolved", list(map(_unresolved, report.unresolved * list_unresolved))),
        "",
        _conclusion(report, list_unresolved),
    ]
    return "\n".join(map(_printable, lines))


def as_annotations(report: Report, list_unresolved: bool) -> str:
    lines = [
        *(_annotation("error" if f.breaking else "warning", f, f.message) for f in report.findings),
        *(_annotation("warning", note, note.reason) for note in report.unread),
        *(_annotation("notice", note, note.reason) for note in report.unresolved * list_unresolved),
        *(f"::notice title=Pins::{_escaped(pin)}" for pin in _pins(report)),
    ]
    level = "warning" if report.status == ExitStatus.INCONCLUSIVE else "notice"
    last = f"::{level} title=Preflight::{_escaped(_conclusion(report, list_unresolved))}"
    return "\n".join([*lines, last])


def _flat(item: Finding | Unresolved) -> dict[str, object]:
    fields = asdict(item)
    return {**fields.pop("place"), **fields}


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", f"{title}:", *(f"  {line}" for line in lines)] if lines else []


def _pins(report: Report) -> Iterator[str]:
    if report.pins is None:
        yield "not compared: a side does not come with its requirements"
    for pin in report.pins or []:
        yield f"{pin.name}: {pin.baseline or 'not required'} -> {pin.candidate or 'not required'}"


def _findings(report: Report, breaking: bool, summarise: bool) -> list[str]:
    findings = [finding for finding in report.findings if finding.breaking == breaking]
    if not summarise:
        return [f"{_at(finding.place)}: {_said(finding)}" for finding in findings]
    groups = ((said, list(same)) for said, same in groupby(sorted(findings, key=_said), _said))
    return [f"{said} [{_count(len(same), 'place')}: {_at(same[0].place)}]" for said, same in groups]


def _said(finding: Finding) -> str:
    return f"{finding.name}: {finding.message}"


def _unresolved(note: Unresolved) -> str:
    return f"{_at(note.place)}: {note.name}: {note.reason}"


def _at(place: Place) -> str:
    return f"{place.file}:{place.line}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _conclusion(report: Report, listed: bool) -> str:
    verdict = _VERDICTS[report.status].capitalize()
    if report.not_compared:
        return f"{verdict}: the API was not compared. {report.not_compared}"
    if report.found_no_use:
        return f"Nothing to check: no use of TensorRT-LLM in {_count(report.files, 'file')}."
    breaking = sum(finding.breaking for finding in report.findings)
    hint = " (--unresolved lists them)" if report.unresolved and not listed else ""
    unread = f", {_count(len(report.unread), 'file')} not read" if report.unread else ""
    return (
        f"{verdict}: {breaking} breaking, {len(report.findings) - breaking} other, "
        f"{len(report.unresolved)} unresolved{hint}{unread}; "
        f"{_count(report.checked, 'use')} of TensorRT-LLM in {_count(report.files, 'file')}."
    )


def _annotation(level: str, item: Finding | Unresolved, message: str) -> str:
    file, title = (_escaped(text, also=":,") for text in (item.place.file, item.name))
    said = _escaped(f"{item.name}: {message}")
    return f"::{level} file={file},line={item.place.line},title={title}::{said}"


def _escaped(text: str, also: str = "") -> str:
    special = "%\r\n" + also
    return _printable("".join(f"%{ord(c):02X}" if c in special else c for c in text))


def _printable(line: str) -> str:
    """Names from scanned files must not steer the terminal, or a CI runner that reads the log."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    return shown.replace("##[", "## [").replace("  ::", "  ./::", shown.startswith("  ::"))
