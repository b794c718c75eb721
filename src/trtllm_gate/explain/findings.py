"""Searching a log for the catalogue's texts, in constant memory."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TextIO

from trtllm_gate.explain.blocks import Block, blocks
from trtllm_gate.explain.causes import ENTRIES, Explanation, KnownCause
from trtllm_gate.explain.quoting import quoted
from trtllm_gate.explain.sifting import suspect_lines
from trtllm_gate.explain.sizes import READERS, Message, Reading
from trtllm_gate.explain.windows import Piece, Window, windows

# A traceback shows source code, which may quote an error that never happened.
_SOURCE_CODE = re.compile(r"\s*(?:raise \w[\w.]*\(|logger\.\w+\(|f[\"'])")
_ANY_ASSERTION = "assertion"  # worth showing only where nothing else matches
_LAYER_NAME = 400  # the most characters between a layer's name and its error
_ORDER = [entry.id for entry in ENTRIES]


@dataclass(frozen=True)
class Finding:
    id: str  # the harness's signature, where it has one for this text
    line: int  # from 1
    text: str
    cause: str
    advice: str
    link: str  # or empty
    symptom: bool = False  # it follows from some other error, which it does not name


def explain_text(text: str) -> list[Finding]:
    return explain_stream(io.StringIO(text, newline="\n"))


def explain_stream(log: TextIO) -> list[Finding]:
    """The first sighting of each cause, most causal first."""
    return search_blocks(blocks(log))


def most_causal_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _ORDER.index(finding.id))


def search_blocks(log: Iterable[Block]) -> list[Finding]:
    found: dict[str, dict[str, Finding]] = {entry.id: {} for entry in ENTRIES}

    def wanted() -> list[KnownCause]:
        return [entry for entry in ENTRIES if entry.id in READERS or not found[entry.id]]

    for window in windows(suspect_lines(log, wanted)):
        for entry in wanted():
            _search(window, entry, found[entry.id])
    # An empty kind is an entry's general explanation, which says less than a reading does.
    ordered = [each[kind] for each in found.values() for kind in sorted(each, key=lambda k: not k)]
    explained = {finding.line for finding in ordered if finding.id != _ANY_ASSERTION}
    return [f for f in ordered if f.id != _ANY_ASSERTION or f.line not in explained]


def _search(window: Window, entry: KnownCause, kinds: dict[str, Finding]) -> None:
    for match in _matches(window, entry):
        kind, explanation = _read(window, entry, match)
        if kind not in kinds:
            kinds[kind] = _finding(entry, explanation, window.spanned(match), match[0])


def _matches(window: Window, entry: KnownCause) -> Iterator[re.Match[str]]:
    matches = [match for pattern in entry.patterns for match in window.matches(pattern)]
    for match in sorted(matches, key=re.Match.start):
        if not _SOURCE_CODE.match(window.spanned(match)[0].text):
            yield match


def _read(window: Window, entry: KnownCause, match: re.Match[str]) -> Reading:
    general = "", entry.explanation
    if entry.id not in READERS:
        return general
    message = Message(window.before(match, _LAYER_NAME), window.endings(match))
    return READERS[entry.id](message) or general


def _finding(
    entry: KnownCause, explanation: Explanation, pieces: list[Piece], bare: str
) -> Finding:
    # A secret may lie across two pieces, so whole lines are cleaned before any is cut.
    lines = dict.fromkeys(piece.text for piece in pieces)
    return Finding(entry.id, pieces[0].line, quoted("".join(lines), bare), **vars(explanation))
