"""Making a runtime's output fit to store and to show."""

import os
import re
from functools import cache

_SECRET_NAME = re.compile(r"(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|KEY)(?:_|$)", re.I)
_is_secret = cache(_SECRET_NAME.search)
_SHORTEST_SECRET = 8
# A secret that is not in our environment can be told only by its form. Group 1 is kept.
_SECRET_FORMS = [
    re.compile(pattern)
    for pattern in (
        r"(://)[^/\s]+(?=@)",
        r"(?i)([?&][\w-]{0,40}(?:token|key|secret|password|sig|signature|credential)=)[^&\s'\"]+",
        r"(\b(?:Bearer|Authorization: (?:Basic|[Tt]oken)) )[\w.~+/=-]{8,}",
        r"()\b(?:hf_[A-Za-z0-9]{20,}|(?:gh[pousr]_|github_pat_|glpat-|nvapi-|sk-)[\w-]{20,})",
        r"(?i)((?:(?:hf|hub|auth|access|api)[_-]token|(?:api|access|secret)[_-]?key|password)"
        r"(?:=['\"]?|['\"]: ?['\"]))[^\s'\",;)]{4,}",
        r"([A-Z]_(?:TOKEN|KEY|SECRET|PASSWORD)(?:=|: )['\"]?)[^\s'\",;)]{8,}",
    )
]
# One of these is in each form. Looking for them first is many times faster than the patterns.
_SIGNS = ("://", "token", "key", "secret", "password", "sig=", "signature=", "credential=")
_SIGNS_OF_ISSUERS = ("bearer ", "basic ", "hf_", "gh", "github_pat_", "glpat-", "nvapi-", "sk-")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# GitHub, Azure and TeamCity obey ##[ and its like anywhere in a line, and :: at the start of one.
# The usual :: commands are broken anywhere, in case something wraps the line later.
_CI_COMMAND = re.compile(
    r"##(?=\w{0,10}\[)|^[^\S\n]*:(?=:)|(?<![\w>]):(?=:(?:error|warning|notice|add-mask|set-))",
    re.MULTILINE,
)


def secrets() -> list[str]:
    named = (os.environ[name] for name in os.environ if _is_secret(name))
    return [value for value in named if len(value) >= _SHORTEST_SECRET]


def redact(text: str, hidden: list[str] | None = None) -> str:
    """`text` without the environment's secrets, what looks like one, or control characters."""
    for value in secrets() if hidden is None else hidden:
        text = text.replace(value, "***")
    if not text.isprintable():
        text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    lowered = text.lower()
    if any(sign in lowered for sign in _SIGNS + _SIGNS_OF_ISSUERS):
        for form in _SECRET_FORMS:
            text = form.sub(r"\1***", text)
    return _NOT_TEXT.sub("?", text)


def without_ci_commands(text: str) -> str:
    """A space breaks each command. Apply it last, since wrapping makes new starts of lines."""
    return _CI_COMMAND.sub(r"\g<0> ", text)


def json_without_ci_commands(document: str) -> str:
    """An escape breaks each command, and leaves the values as they are."""
    return _CI_COMMAND.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", document)
