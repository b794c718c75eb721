"""What a known text leaves on a single line, however its message was wrapped or prefixed."""

import re
from collections.abc import Iterator
from functools import cache

# Bytes that are dropped before the search: white space within a line, and all beyond ASCII.
IGNORED = bytes([*b" \t\r\v\f\x1c\x1d\x1e\x1f", *range(128, 256)])

_CHOICE = re.compile(r"(?<!\\)\(\?:((?:\\.|[^()\\])*)\)(?![?*+{])")
_TOKEN = re.compile(r"(\\.|\[(?:\\.|[^\]\\])+\]|.)([?*+]+|\{[\d,]+\}\??)?", re.DOTALL)
_SHORTEST_START = 8  # fewer characters at the end of a line say too little


@cache
def trace(pattern: str) -> str:
    """An RE2 pattern that matches on at least one line of any text that `pattern` matches.

    It is made from the longest plain text in `pattern`. That is on one line, or its start ends a
    line, or only its first few characters were left on the line before. So a message that
    is wrapped at fewer than 16 characters can be missed.
    """
    ways = []
    for text in map(_longest_literal, _alternatives(pattern)):
        least = min(_SHORTEST_START, len(text) // 2 + 1)
        ways += [_whole_or_cut(text, least), _whole_or_cut(text[least - 1 :], least)]
    return "|".join(ways)


def _whole_or_cut(text: str, least: int) -> str:
    """Matches `text`, or at least so many of its first characters at the end of a line."""
    start, rest = text[:least], text[least:]
    return re.escape(start) + "".join(rf"(?:\n|\z|{re.escape(c)}" for c in rest) + ")" * len(rest)


def _alternatives(pattern: str) -> Iterator[str]:
    if choice := _CHOICE.search(pattern):
        for option in re.split(r"(?<!\\)\|", choice[1]):
            yield from _alternatives(pattern[: choice.start()] + option + pattern[choice.end() :])
    else:
        yield pattern


def _longest_literal(pattern: str) -> str:
    """Text that every match holds. It is empty if there is none, and then every line is read."""
    runs, depth = [""], 0
    for atom, repeat in _TOKEN.findall(pattern):
        depth += (atom == "(") - (atom == ")")
        if atom == "|" and not depth:
            return ""
        is_plain = re.fullmatch(r"\\\W|[^\\\[().^$]", atom) and atom.isascii()
        if is_plain and not (depth or repeat):
            runs[-1] += atom[-1]
        else:
            runs.append("")
    return max(runs, key=len)
