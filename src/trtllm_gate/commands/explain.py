"""`trtllm-gate explain [LOG] [--json]`."""

import argparse
import codecs
import gzip
import io
import sys
import textwrap
import zlib
from pathlib import Path
from typing import BinaryIO, TextIO

from trtllm_gate.explain.findings import Finding, explain_stream
from trtllm_gate.util.errors import ExitStatus, InputError
from trtllm_gate.util.jsonfile import to_json

FORMAT = 1
_WIDTH = 100
_NO_CAUSE = (
    "No known cause: {}. TensorRT logs its reasons to standard error, apart from Python's "
    "exception, so check that the log has both."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", nargs="?", help="a file (default: standard input)")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.epilog = "Exit status: 0 a known error was found, 2 bad input, 3 none was found."


def run(args: argparse.Namespace) -> ExitStatus:
    findings = _explain(args.log)
    output = to_json({"format": FORMAT, "signatures": findings}) if args.json else _text(findings)
    encoding = sys.stdout.encoding or "utf-8"
    print(output.encode(encoding, "replace").decode(encoding))
    return ExitStatus.PASS if findings else ExitStatus.INCONCLUSIVE


def _explain(name: str | None) -> list[Finding]:
    if name is None and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("give a log file, or pipe a log in: COMMAND 2>&1 | trtllm-gate explain")
    try:
        if name is None or name == "-":
            return explain_stream(_decoded(sys.stdin.buffer))
        with Path(name).open("rb") as file:
            return explain_stream(_decoded(file))
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name or 'standard input'}: {reason}") from None


def _decoded(file: BinaryIO) -> TextIO:
    """Plain or gzipped, UTF-8 or UTF-16. Only a line feed ends a line, as for grep."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    start = buffered.peek(2)[:2]
    if start == b"\x1f\x8b":
        return gzip.open(buffered, "rt", encoding="utf-8", errors="replace", newline="\n")
    encoding = "utf-16" if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8"
    return io.TextIOWrapper(buffered, encoding, errors="replace", newline="\n")


def _text(findings: list[Finding]) -> str:
    causes = [finding for finding in findings if not finding.symptom]
    symptoms = [finding for finding in findings if finding.symptom]
    if not causes:
        reason = "the log shows only symptoms" if symptoms else "no error text was recognised"
        lead = textwrap.fill(_NO_CAUSE.format(reason), _WIDTH)
        return "\n\n".join([lead, *map(_paragraph, symptoms)])
    paragraphs = list(map(_paragraph, causes))
    if symptoms:
        paragraphs.append("Symptoms: " + ", ".join(f"{f.id} (line {f.line})" for f in symptoms))
    return "\n\n".join(paragraphs)


def _paragraph(finding: Finding) -> str:
    meaning = "Means:" if finding.symptom else "Cause:"
    rows = {"Log:": finding.text, meaning: finding.cause, "Do:": finding.advice}
    rows["See:"] = finding.link
    lines = [_row(label, text) for label, text in rows.items() if text]
    return "\n".join([f"{finding.id}, line {finding.line}", *lines])


def _row(label: str, text: str) -> str:
    lines = textwrap.wrap(text, _WIDTH - 9, break_long_words=False, break_on_hyphens=False)
    return f"  {label:7}" + f"\n{'':9}".join(lines)
