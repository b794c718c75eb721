"""Making a runtime's output fit to store and to show."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from trtllm_gate.util.secret_forms import IS, MASK, NAME, SECTION, VALUE, mask_forms, masked

_is_secret = cache(
    re.compile(r"(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|KEY)(?:_|$)", re.I).search
)
_holds_secrets = cache(re.compile(rf"^(?:{SECTION})$|(?:{NAME}|(?i:authorization))$").search)
_SHORTEST_SECRET = 8
_SHORTEST_END, _LONGEST_END = 4, 120
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# GitHub, Azure and TeamCity obey ##[ and its like anywhere in a line, and :: at the start of one.
# The usual :: commands are broken anywhere, in case something wraps the line later.
_CI_COMMAND = re.compile(
    r"##(?=\w{0,10}\[)|^[^\S\n]*:(?=:)|(?<![\w>]):(?=:(?:error|warning|notice|add-mask|set-))",
    re.MULTILINE,
)

_hidden_names: set[str] = set()
_hidden_values: set[str] = set()


def hide(data: object) -> None:
    """From now on, keep the secrets of this configuration out of all that this process writes.

    They are the values under a key such as `env_overrides`, `env`, `headers` or `api_key`, at any
    depth. A value like `1` or `INFO` is hidden only after its name, or logs could not be read.
    """
    for name, value in _secrets_in(data, "", inside=False):
        _hidden_names.add(name)
        is_common = len(value) < 4 or re.fullmatch(r"[A-Za-z]+|[\d.,]+", value)
        if len(value) >= _SHORTEST_SECRET or not is_common:
            _hidden_values.update((value, repr(value)[1:-1], json.dumps(value)[1:-1]))
            _hidden_values.update(line for line in value.split() if len(line) >= _SHORTEST_SECRET)


def _secrets_in(data: object, name: str, inside: bool) -> Iterator[tuple[str, str]]:
    if isinstance(data, Mapping):
        for key, value in data.items():
            yield from _secrets_in(value, str(key), inside or bool(_holds_secrets(str(key))))
    elif isinstance(data, list | tuple):
        for value in data:
            yield from _secrets_in(value, name, inside)
    elif inside and name and data is not None:
        yield name, str(data)


def secrets() -> list[str]:
    """The values to hide, longest first, since one may be a part of another."""
    named = (os.environ[name] for name in os.environ if _is_secret(name))
    values = {value for value in named if len(value) >= _SHORTEST_SECRET} | _hidden_values
    return sorted(values, key=len, reverse=True)


def redact(text: str, hidden: list[str] | None = None) -> str:
    """`text` without the known secrets, what stands where one would, or control characters."""
    hidden = secrets() if hidden is None else hidden
    if not text.isprintable():
        text = _COLOUR.sub("", text)
    for value in hidden:
        text = text.replace(value, MASK)
    if hidden and "..." in text:
        text = _without_cut_secrets(text, hidden)
    if _hidden_names:
        text = _after_names(frozenset(_hidden_names)).sub(masked, text)
    return _NOT_TEXT.sub("?", mask_forms(text.replace("\r\n", "\n").replace("\r", "\n")))


def redact_data(data: Any, hidden: list[str] | None = None, inside: bool = False) -> Any:
    """A copy of JSON data without its secrets. Redacting its text could break the JSON."""
    hidden = secrets() if hidden is None else hidden
    if isinstance(data, dict):
        return {
            key: redact_data(value, hidden, inside or bool(_holds_secrets(str(key))))
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [redact_data(value, hidden, inside) for value in data]
    if inside and data is not None:
        return MASK
    return redact(data, hidden) if isinstance(data, str) else data


def _without_cut_secrets(text: str, hidden: list[str]) -> str:
    """pydantic and pytest cut the middle out of a long value, and leave its two ends."""
    for value in hidden:
        for length in range(min(len(value), _LONGEST_END), _SHORTEST_END - 1, -1):
            text = text.replace(f"{value[:length]}...", f"{MASK}...")
            text = text.replace(f"...{value[-length:]}", f"...{MASK}")
    return text


@cache
def _after_names(names: frozenset[str]) -> re.Pattern[str]:
    """Upstream logs an override as `NAME: 'old' -> 'new'`."""
    choices = "|".join(map(re.escape, names))
    return re.compile(rf"(?<!\w)(?:{choices}){IS}(?P<value>(?:{VALUE})(?: -> (?:{VALUE}))?)")


def without_ci_commands(text: str) -> str:
    """A space breaks each command. Apply it last, since wrapping makes new starts of lines."""
    return _CI_COMMAND.sub(r"\g<0> ", text)


def json_without_ci_commands(document: str) -> str:
    """An escape breaks each command, and leaves the values as they are."""
    return _CI_COMMAND.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", document)
