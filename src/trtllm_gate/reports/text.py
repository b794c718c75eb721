"""Text from logs and test names, made fit to show."""

import functools
import re

from trtllm_gate.util.redact import redact, secrets

_WIDTH = 300
_secrets = functools.cache(secrets)  # reading the environment costs more than all the rest


def clean(text: str) -> str:
    return _redacted(text, *_secrets())


@functools.lru_cache(maxsize=1024)  # a report shows the same few words many thousands of times
def _redacted(text: str, *hidden: str) -> str:
    return redact(text, list(hidden))


def one_line(text: str, width: int = _WIDTH) -> str:
    line = clean(text).replace("\n", " ").strip()
    return line if len(line) <= width else f"{line[: width - 3]}..."


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def some(names: list[str], most: int) -> str:
    """The first few, and how many more there are."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if names[most:] else shown


def in_words(test: str) -> str:
    """The name of a test's function, as "log probs" for `test_a.py::test_log_probs[chat]`."""
    name = test.partition("[")[0].rpartition("::")[2]
    return name.removeprefix("test_").replace("_", " ")


def web_link(text: str) -> str:
    """`text` if it is an address that is safe to put in a link, or else nothing."""
    return text if re.fullmatch(r"https?://[\w./#?=&%+~-]+", text, re.ASCII) else ""
