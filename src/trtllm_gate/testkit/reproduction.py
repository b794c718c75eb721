"""What a test sent, and any configuration, written as upstream's own calls for a bug report."""

import dataclasses
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

KEPT_CALLS = 40
MOST_ITEMS = 160  # of a list; a longer one is cut, and says how long it was
MOST_CHARACTERS = 9000

_calls: deque[tuple[str, tuple[object, ...]]] = deque(maxlen=KEPT_CALLS)


def note(template: str, *values: object) -> None:
    """Remember a call. It is written out only if the test fails, with a value for each `{}`."""
    _calls.append((template, values))


def forget() -> None:
    _calls.clear()


def calls() -> str:
    """The latest calls, as many as can be pasted."""
    lines = [template.format(*map(describe, values)) for template, values in _calls]
    shown = lines[-1:]
    for line in reversed(lines[:-1]):
        if sum(map(len, shown)) + len(line) > MOST_CHARACTERS:
            break
        shown.insert(0, line)
    if len(shown) < len(lines) or len(lines) == KEPT_CALLS:
        shown.insert(0, "# ... earlier calls are left out")
    text = "\n".join(shown)
    return text if len(text) < 2 * MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]} ..."


def describe(value: Any, depth: int = 0) -> str:
    """Like `repr`, but for bindings too, and without the fields that have their default."""
    if isinstance(value, Enum) or hasattr(type(value), "__members__"):
        return f"{type(value).__name__}.{value.name}"
    if value is None or isinstance(value, bool | int | float | str | bytes) or depth > 6:
        return repr(value)
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"<{value.dtype} of shape {list(value.shape)}>"
    if isinstance(value, Mapping):
        pairs = (f"{key!r}: {describe(each, depth + 1)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple | range):
        rest = [f"... {len(value)} in all"] if len(value) > MOST_ITEMS else []
        items = [describe(each, depth + 1) for each in value[: 8 if rest else None]]
        return f"[{', '.join(items + rest)}]"
    return _describe_object(value, depth + 1)


def _describe_object(value: Any, depth: int) -> str:
    defaults: dict[str, str] = {}
    with suppress(Exception):  # many classes have a required argument
        defaults = _fields(type(value)(), depth)
    changed = [
        f"{name}={text}"
        for name, text in _fields(value, depth).items()
        if text != defaults.get(name, "None")
    ]
    return f"{type(value).__name__}({', '.join(changed)})"


def _fields(value: Any, depth: int) -> dict[str, str]:
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = list(getattr(type(value), "model_fields", None) or dir(value))
    fields = {}
    for name in names:
        if not (name.startswith("_") or name.isupper()):
            with suppress(Exception):  # a binding's getter may refuse while its field is unset
                if not callable(field := getattr(value, name)):
                    fields[name] = describe(field, depth)
    return fields
