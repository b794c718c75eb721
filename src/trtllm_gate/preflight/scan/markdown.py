"""The fenced code blocks of a Markdown file."""

import re
import textwrap
from collections.abc import Iterator

_FENCE = re.compile(
    r"^[ \t]*(`{3,}|~{3,})[ \t]*\{?(\w*)[^`\n]*\n(.*?)(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL
)
_PYTHON = {"python", "python3", "py"}


def blocks(source: str) -> Iterator[tuple[bool, int, str]]:
    """For each block: whether it is Python, its first line, and its code."""
    for match in _FENCE.finditer(source):
        is_python = match[2].lower() in _PYTHON
        code = textwrap.dedent(match[3])
        yield is_python, source.count("\n", 0, match.start(3)) + 1, code


def as_shell(block: str) -> str:
    """Without prompts, and with each `<placeholder>` as an unknown value."""
    block = re.sub(r"^[ \t]*\$ ", "", block, flags=re.MULTILINE)
    return re.sub(r"(?<!<)<[\w/][^<>\n]*>", "${PLACEHOLDER}", block)
