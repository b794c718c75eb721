"""Writing Markdown. Text from a run goes in code spans, where nothing is markup or a mention."""

import re

from trtllm_gate.reports.text import clean, one_line

MOST_BULLETS = 20

_LONGEST_LINE = 2000
_WORD_OR_SPAN = re.compile(r"\(*`[^`]+`[).,:;]*(?!\S)|\S+")
_PLAIN_WORD = re.compile(r"""["']?(?!www\.)[^\W_]+(?:[-./'_=][^\W_]+)*["'%]?|[>=]""")


def code(text: str) -> str:
    text = one_line(text, _LONGEST_LINE)
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def prose(text: str) -> str:
    """Each word that could be anything but a word becomes a code span. Code spans stay whole."""
    words = _WORD_OR_SPAN.findall(one_line(text, _LONGEST_LINE))
    line = " ".join(map(_word, words))
    return re.sub(r"^(\d*)([>=.)])", r"\1\\\2", line)


def _word(word: str) -> str:
    core = word.lstrip("(").rstrip(").,:;")
    core += ")" * (core.endswith("(") and f"{core})" in word)  # a call, as in abort()
    if not core or _PLAIN_WORD.fullmatch(core):
        return word
    span = re.fullmatch(r"`([^`]+)`", core)
    return word.replace(core, code(span[1] if span else core), 1)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def block(text: str) -> str:
    text = clean(text)
    return f"{_ticks(text, 3)}\n{text}\n{_ticks(text, 3)}" if text else ""


def bullets(lines: list[str], most: int = MOST_BULLETS) -> str:
    if len(lines) > most:
        lines = [*lines[:most], f"and {len(lines) - most} more"]
    return "\n".join(f"- {line}" for line in lines)


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = ([c.replace("|", r"\|") for c in line] for line in [head, ["---"] * len(head), *rows])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def folded(summary: str, *parts: str) -> str:
    """`summary` must be our own text, since it is HTML."""
    body = "\n\n".join(filter(None, parts))
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""
