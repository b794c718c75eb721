"""Text from logs and test names, made fit to show."""

import re

from trtllm_gate.redact import redact

_WIDTH = 300


def one_line(text: str, width: int = _WIDTH) -> str:
    line = " ".join(redact(text).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def web_link(text: str) -> str:
    """`text` if it is an address that is safe to put in a link, or else nothing."""
    return text if re.fullmatch(r"https?://[\w./#?=&%+~-]+", text, re.ASCII) else ""
