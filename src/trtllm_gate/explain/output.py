"""An analysis as text and as JSON."""

import textwrap
from dataclasses import dataclass, field

from trtllm_gate.explain.analysis import Analysis, FirstError
from trtllm_gate.explain.findings import Finding
from trtllm_gate.explain.lines import Weight
from trtllm_gate.explain.origin import RaisingLine
from trtllm_gate.explain.quoting import quoted
from trtllm_gate.util.jsonfile import to_json
from trtllm_gate.util.redact import json_without_ci_commands, without_ci_commands

FORMAT = 1
_WIDTH = 100
_CHECK_STDERR = (
    "TensorRT logs its reasons to standard error, apart from Python's exception, so check that "
    "the log has both."
)
_CAVEATS = {
    Weight.WRAPPER: "This says only that something else failed, and the log does not show what.",
    Weight.DOUBTFUL: "The program may have handled this, but the log has no plainer error.",
}

Rows = list[tuple[str, str]]


@dataclass(frozen=True)
class SourceOfError:
    """What the release's source says of the first error."""

    places: list[RaisingLine] = field(default_factory=list)
    note: str = ""


def as_json(analysis: Analysis, origin: SourceOfError) -> str:
    signatures = [{**vars(finding), "file": file} for finding, file in analysis.findings.items()]
    first_error = None
    if error := analysis.first_error:
        first_error = {
            "line": error.line,
            "text": error.text,
            "rank": error.rank,
            "release": error.release,
            "file": error.file,
            "note": _CAVEATS.get(error.weight, ""),
            "source": origin.places,
            "source_note": quoted(origin.note),
        }
    document = {"signatures": signatures, "first_error": first_error, "unread": analysis.unread}
    return json_without_ci_commands(to_json({"format": FORMAT, **document}))


def as_text(analysis: Analysis, origin: SourceOfError) -> str:
    error, files = analysis.first_error, analysis.findings
    causes = [finding for finding in files if not finding.symptom]
    shown = list(causes or files)
    paragraphs = [] if causes else [textwrap.fill(_no_cause(analysis), _WIDTH)]
    if error:
        at_error = (f for f in shown if (f.line, files[f]) == (error.line, error.file))
        known = next(at_error, None)
        paragraphs.append(_first_error(error, known, origin))
        shown = [finding for finding in shown if finding is not known]
    for finding in shown:
        heading = f"{finding.id}, {_where(finding.line, files[finding])}"
        paragraphs.append(_paragraph(heading, [("Log:", finding.text), *_meaning(finding)]))
    if causes and (symptoms := [finding for finding in files if finding.symptom]):
        listed = ", ".join(f"{f.id} ({_where(f.line, files[f])})" for f in symptoms)
        paragraphs.append(f"Symptoms: {listed}")
    paragraphs += [f"Not all of the input was read: {reason}." for reason in analysis.unread]
    return without_ci_commands("\n\n".join(paragraphs))


def _no_cause(analysis: Analysis) -> str:
    if analysis.first_error and analysis.first_error.weight is Weight.REAL:
        return "No known cause. Start from the log's first error."
    has_errors = analysis.findings or analysis.first_error
    reason = "the log shows only symptoms" if has_errors else "no error text was recognised"
    return f"No known cause: {reason}." + ("" if analysis.unread else f" {_CHECK_STDERR}")


def _first_error(error: FirstError, known: Finding | None, origin: SourceOfError) -> str:
    where = _where(error.line, error.file)
    parts = [f"{known.id}, {where}: the first error" if known else f"First error, {where}"]
    if error.rank is not None:
        parts.append(f"on rank {error.rank}")
    if error.release:
        parts.append(f"in TensorRT-LLM {error.release}")
    if known:
        # A finding has the rest of a wrapped message, but also any progress bars before it.
        text = known.text if known.text.startswith(error.text) else error.text
        rows = [("Log:", text), *_meaning(known)]
    else:
        rows = [("Log:", error.text), ("Note:", _CAVEATS.get(error.weight, ""))]
    for place in origin.places:
        label = "Source:" if place.raises else "Via:"
        rows += [(label, f"{place.file}:{place.line}"), ("", place.code)]
    return _paragraph(", ".join(parts), [*rows, ("Note:", quoted(origin.note))])


def _meaning(finding: Finding) -> Rows:
    label = "Means:" if finding.symptom else "Cause:"
    return [(label, finding.cause), ("Do:", finding.advice), ("See:", finding.link)]


def _where(line: int, file: str) -> str:
    return f"line {line} of {file}" if file else f"line {line}"


def _paragraph(heading: str, rows: Rows) -> str:
    return "\n".join([heading, *(_row(label, text) for label, text in rows if text)])


def _row(label: str, text: str) -> str:
    lines = textwrap.wrap(text, _WIDTH - 10, break_long_words=False, break_on_hyphens=False)
    return f"  {label:8}" + f"\n{'':10}".join(lines)
