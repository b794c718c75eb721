"""A log as overlapping windows of bare text, in which a wrapped message is whole again.

Bare text has no line prefixes or white space, so it does not matter whether a line
was broken between words or inside one.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import NamedTuple

_PIECE = 1000  # characters; a longer line is treated as if it were wrapped
_WINDOW = 1000  # pieces
_OVERLAP = 40

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_PREFIXES = (
    rf"\[?(?:[\d/-]{{8,10}}[T -])?{_CLOCK}\]?(?: std(?:out|err) [FP])?",  # CI systems, Kubernetes
    rf"[A-Z][a-z]{{2}} [ \d]\d {_CLOCK} \S+ \S+:",  # syslog
    r"\[(?i:rank) ?\d+\]:?",  # torch
    r"\[[\w.-]*[,:]?\d+\](?:<std(?:out|err)>)?:?",  # mpirun, xdist
    r"\d{1,4}: ",  # srun
    r"\([\w:. -]{1,60} pid=\d+[^)]{0,40}\)",  # Ray
    r"[\w.-]{1,60} +\| ",  # Docker Compose
    r"\[pod/[^\]]{1,200}\]",  # kubectl
    r"#\d{1,4} \d{1,6}\.\d{1,3} |^\d{1,6}\.\d{1,3} (?![KMG]i?B)",  # docker build
    r"^[^\t]{1,100}\t[^\t]{1,100}\t\ufeff?(?=\d{4}-)",  # gh run view --log
    r"E {3}",  # pytest
    r"[>|│] ",  # quotations and boxes
)
_PREFIX = re.compile(rf"(?:\s*(?:{'|'.join(_PREFIXES)}))*")
# These begin a message, so they never continue the line above.
_NEW_MESSAGE = ("[TensorRT-LLM]", "[TRT")


class Piece(NamedTuple):
    line: int
    text: str  # the whole line
    bare: str


class Window:
    """The pieces in `own` are this window's to report. The others are there as context."""

    def __init__(self, pieces: list[Piece], own: range) -> None:
        self.pieces, self._own = pieces, own
        self.bare = "".join(piece.bare for piece in pieces)
        self._starts = list(accumulate((len(piece.bare) for piece in pieces), initial=0))

    def matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        for match in pattern.finditer(self.bare, self._starts[self._own.start]):
            if self._index(match.start()) in self._own:
                yield match

    def spanned(self, match: re.Match[str]) -> list[Piece]:
        return self.pieces[self._index(match.start()) : self._index(match.end() - 1) + 1]

    def before(self, match: re.Match[str], length: int) -> str:
        """What the same message says before `match`."""
        return self.bare[max(0, match.start() - length) : match.start()].rpartition("\n")[2]

    def endings(self, match: re.Match[str]) -> list[str]:
        """The message from `match` on, if it ends on this line, on the next, and so on."""
        ends = self._starts[self._index(match.start()) + 1 : self._index(match.end() - 1) + 6]
        return [self.bare[match.start() : end].partition("\n")[0] for end in ends]

    def _index(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1


def without_prefix(text: str) -> str:
    """`text` without what launchers and log collectors put at the start of each line."""
    return _PREFIX.sub("", text[:_PIECE], count=1) + text[_PIECE:]


def windows(lines: Iterable[tuple[int, str]]) -> Iterator[Window]:
    """`lines` come with their numbers."""
    source = _pieces(lines)
    pieces, start = list(islice(source, _WINDOW)), 0
    while more := list(islice(source, _WINDOW)):
        yield Window(pieces, range(start, len(pieces) - _OVERLAP))
        pieces, start = pieces[-2 * _OVERLAP :] + more, _OVERLAP
    yield Window(pieces, range(start, len(pieces)))


def _pieces(lines: Iterable[tuple[int, str]]) -> Iterator[Piece]:
    for number, line in lines:
        text = without_prefix(line)
        for start in range(0, len(text), _PIECE):
            if bare := "".join(text[start : start + _PIECE].split()):
                yield Piece(number, text, f"\n{bare}" if bare.startswith(_NEW_MESSAGE) else bare)
