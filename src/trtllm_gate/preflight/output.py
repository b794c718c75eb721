"""A report for a terminal, as JSON, and as GitHub annotations."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from trtllm_gate.preflight.report import PreflightReport, UpgradeFinding
from trtllm_gate.preflight.scan.uses import Unresolved
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.util.redact import without_ci_commands

FORMAT = 1
_MAX_PLACES = 5


def as_json(report: PreflightReport) -> str:
    document = {
        "format": FORMAT,
        "verdict": report.status.name.lower(),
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


def as_text(report: PreflightReport, list_unresolved: bool, summarise: bool = False) -> str:
    """Repeats are grouped, except that each breaking line of the user's is listed."""
    unresolved = report.unresolved if list_unresolved else []
    lines = [
        f"TensorRT-LLM {report.baseline} -> {report.candidate}{_reservations(report)}",
        *_section("Pins", _pins(report)),
        *_section("Breaking", _findings(report, True, summarise)),
        *_section("Not breaking, but worth a look", _findings(report, False, grouped=True)),
        *_section("Not read", map(_unresolved, report.unread)),
        *_section("Unresolved", map(_unresolved, unresolved)),
        "",
        _conclusion(report, list_unresolved),
    ]
    return "\n".join(map(_printable, lines))


def as_annotations(report: PreflightReport, list_unresolved: bool) -> str:
    unresolved = report.unresolved if list_unresolved else []
    lines = [
        *(_annotation("error" if f.breaking else "warning", f, f.message) for f in report.findings),
        *(_annotation("warning", note, note.reason) for note in report.unread),
        *(_annotation("notice", note, note.reason) for note in unresolved),
        *(f"::notice title=Pins::{_escaped(pin)}" for pin in _pins(report)),
    ]
    level = "warning" if report.status == ExitStatus.INCONCLUSIVE else "notice"
    last = f"::{level} title=Preflight::{_escaped(_conclusion(report, list_unresolved))}"
    return "\n".join([*lines, last])


def _flat(item: UpgradeFinding | Unresolved) -> dict[str, object]:
    fields = asdict(item)
    return {**fields.pop("place"), **fields}


def _section(title: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return ["", f"{title}:", *indented] if indented else []


def _pins(report: PreflightReport) -> Iterator[str]:
    if report.pins is None:
        yield "not compared: a side does not come with its requirements"
    for pin in report.pins or []:
        yield f"{pin.name}: {pin.baseline or 'not required'} -> {pin.candidate or 'not required'}"


def _findings(report: PreflightReport, breaking: bool, grouped: bool) -> Iterator[str]:
    groups = defaultdict(list)
    for finding in (finding for finding in report.findings if finding.breaking == breaking):
        said = f"{finding.name}: {finding.message}"
        groups[said, None if grouped else finding.place].append(str(finding.place))
    for (said, _), places in groups.items():
        shown = ", ".join(places if len(places) <= _MAX_PLACES else [*places[:_MAX_PLACES], "..."])
        yield f"{said} [{len(places)} places: {shown}]" if places[1:] else f"{shown}: {said}"


def _reservations(report: PreflightReport) -> str:
    """A pass says at the very top what it does not vouch for."""
    if report.status != ExitStatus.PASS:
        return ""
    broken = {finding.place for finding in report.findings if finding.kind == "already-broken"}
    also = f" and {_count(len(broken), 'line')} already broken on both sides" if broken else ""
    return f": pass, with {len(report.unresolved)} unresolved{also}"


def _unresolved(note: Unresolved) -> str:
    return f"{note.place}: {note.name}: {note.reason}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _conclusion(report: PreflightReport, listed: bool) -> str:
    verdict = report.status.name.capitalize()
    if report.not_compared:
        return f"{verdict}: the API was not compared. {report.not_compared}"
    if not (report.checked or report.unresolved or report.unread):
        return f"Nothing to check: no use of TensorRT-LLM in {_count(report.files, 'file')}."
    breaking = sum(finding.breaking for finding in report.findings)
    hint = " (--unresolved lists them)" if report.unresolved and not listed else ""
    unread = f", {len(report.unread)} not read" if report.unread else ""
    return (
        f"{verdict}: {breaking} breaking, {len(report.findings) - breaking} other, "
        f"{len(report.unresolved)} unresolved{hint}{unread}; "
        f"{_count(report.checked, 'use')} of TensorRT-LLM in {_count(report.files, 'file')}."
    )


def _annotation(level: str, item: UpgradeFinding | Unresolved, message: str) -> str:
    file, title = (_escaped(text, also=":,") for text in (item.place.file, item.name))
    said = _escaped(f"{item.name}: {message}")
    return f"::{level} file={file},line={item.place.line},title={title}::{said}"


def _escaped(text: str, also: str = "") -> str:
    special = "%\r\n" + also
    return _printable("".join(f"%{ord(c):02X}" if c in special else c for c in text))


def _printable(line: str) -> str:
    """Names from scanned files must not steer the terminal, or a CI runner that reads the log."""
    return without_ci_commands("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))
