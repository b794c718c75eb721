"""A log in large blocks, in which RE2 finds the few lines that are worth reading one by one."""

import io
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, TextIO

import re2

_BLOCK = 1 << 20  # characters
_LONGEST_LINE = 1 << 16  # a longer one is read in parts
_ESCAPES = ("\x1b", "\\u001b", "\\u001B", "\\x1b", "\\033", "^[", "#033")
_COLOURS = {start: re.compile(rf"{re.escape(start)}\[[0-9;?]*[A-Za-z]") for start in _ESCAPES}


class Block:
    """Lines of a log, without colour codes. The last may go on in the next block."""

    def __init__(self, first_line: int, text: str) -> None:
        self.first_line, self.text = first_line, text

    @cached_property
    def data(self) -> bytes:
        return self.text.encode(errors="replace")

    @cached_property
    def _lines(self) -> list[str]:
        return io.StringIO(self.text, newline="\n").readlines()

    def __len__(self) -> int:
        return len(self._lines)

    def parts(self, index: int) -> list[str]:
        """The line at `index`, in one part unless it is very long."""
        line = self._lines[index]
        return [line[at : at + _LONGEST_LINE] for at in range(0, len(line), _LONGEST_LINE)]


def blocks(log: TextIO) -> Iterator[Block]:
    line = 1
    while text := log.read(_BLOCK):
        text = (text + log.readline(_LONGEST_LINE)).replace("\0", "")
        for start, colour in _COLOURS.items():
            if start[0] in text:  # which is far faster than a search
                text = colour.sub("", text)
        yield Block(line, text)
        line += text.count("\n")


def matching_lines(pattern: str, data: bytes) -> Iterator[tuple[int, bytes]]:
    """For each line of `data` with a match, in any case: its index, and its text from there."""
    search, index, at = _compiled(pattern).search, 0, 0
    while at < len(data) and (match := search(data, at)):
        start = match.start()
        index += data.count(b"\n", at, start)
        at = data.find(b"\n", start) + 1 or len(data)
        yield index, data[start:at]
        index += 1


@cache
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.case_sensitive, options.never_capture = False, True
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 64 << 20
    return re2.compile(pattern.encode(), options)
