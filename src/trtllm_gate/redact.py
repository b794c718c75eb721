"""Making a runtime's output fit to store and to show."""

import os
import re

_SECRET_NAME = re.compile(r"(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|KEY)(?:_|$)", re.I)
_SHORTEST_SECRET = 8
_URL_LOGIN = re.compile(r"://[^/\s@]{1,512}@")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def redact(text: str) -> str:
    """`text` without the environment's secrets, logins in URLs, or control characters."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(value, "***")
    text = _COLOUR.sub("", _URL_LOGIN.sub("://***@", text))
    return _NOT_TEXT.sub("?", text.replace("\r\n", "\n").replace("\r", "\n"))
