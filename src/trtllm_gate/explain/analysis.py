"""All that one file has to say: its first error and its known causes, over every log in it."""

from dataclasses import dataclass
from typing import IO

from trtllm_gate.explain.blocks import blocks
from trtllm_gate.explain.findings import Finding, most_causal_first, search_blocks
from trtllm_gate.explain.first_error import ErrorFinder, Sighting
from trtllm_gate.explain.lines import Weight, read_lines
from trtllm_gate.explain.quoting import quoted
from trtllm_gate.explain.unpacking import Unpacker


@dataclass(kw_only=True)
class FirstError(Sighting):
    """Its `text` is safe to show. Its `message` is as the log has it, for finding its source."""

    release: str | None
    file: str  # its log's name in the archive, or empty


@dataclass
class Analysis:
    first_error: FirstError | None
    findings: dict[Finding, str]  # each with its log's name
    unread: list[str]


def analyse(file: IO[bytes]) -> Analysis:
    """Of several logs in an archive, the first that has the weightiest error gives it."""
    unpacker = Unpacker()
    first: FirstError | None = None
    causes: dict[tuple[str, str], tuple[Finding, str]] = {}
    for raw_name, log in unpacker.logs(file):
        name, finder = quoted(raw_name), ErrorFinder()
        findings = search_blocks(map(finder.read, blocks(log)))  # a pipe can be read only once
        for finding in findings:
            causes.setdefault((finding.id, finding.cause), (finding, name))
        seen = _better(finder.best, findings)
        if seen and (first is None or seen.weight > first.weight):
            seen.text = quoted(seen.text, around="".join(seen.message[:40].split()))
            first = FirstError(**vars(seen), release=finder.release, file=name)
    names = dict(causes.values())
    ordered = {finding: names[finding] for finding in most_causal_first(names)}
    return Analysis(first, ordered, [quoted(note) for note in unpacker.unread])


def _better(seen: Sighting | None, findings: list[Finding]) -> Sighting | None:
    """A known text is an error even where nothing marks it as one, as in a pasted fragment."""
    for finding in sorted(findings, key=lambda finding: finding.line):
        weight = Weight.WRAPPER if finding.symptom else Weight.REAL
        lines = read_lines(finding.text)
        if lines and lines[0].level != "calm" and (seen is None or weight > seen.weight):
            seen = Sighting(finding.line, finding.text, lines[0].message, weight, lines[0].rank)
    return seen
