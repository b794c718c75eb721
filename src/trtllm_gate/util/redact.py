"""Making a runtime's output fit to store and to show."""

import os
import re

_SECRET_NAME = re.compile(r"(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|KEY)(?:_|$)", re.I)
_SHORTEST_SECRET = 8
_URL_LOGIN = re.compile(r"://[^/\s@]{1,512}@")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def secrets() -> list[str]:
    named = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    return [value for value in named if len(value) >= _SHORTEST_SECRET]


def redact(text: str, hidden: list[str] | None = None) -> str:
    """`text` without the environment's secrets, logins in URLs, or control characters."""
    for value in secrets() if hidden is None else hidden:
        text = text.replace(value, "***")
    if text.isprintable() and "://" not in text:
        return text
    text = _COLOUR.sub("", _URL_LOGIN.sub("://***@", text))
    return _NOT_TEXT.sub("?", text.replace("\r\n", "\n").replace("\r", "\n"))
