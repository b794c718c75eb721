"""The call log as short text, for people. Long lists and arrays are given by their size."""

from collections.abc import Mapping, Sequence
from typing import Any

from trtllm_gate.testkit.clients.log import KEPT_CALLS, Entry

MOST_ITEMS = 160  # of a list
MOST_CHARACTERS = 9000


def calls_as_text(calls: Sequence[Entry]) -> str:
    """The calls that started the runtime, and as many of the latest as are easy to read."""
    start = [_statement(call) for call in calls if call.get("start")]
    lines = [_statement(call) for call in calls if not call.get("start")]
    shown = lines[-1:]
    for line in reversed(lines[:-1]):
        if sum(map(len, shown)) + len(line) > MOST_CHARACTERS:
            break
        shown.insert(0, line)
    if len(shown) < len(lines) or len(lines) == KEPT_CALLS:
        shown.insert(0, "# ... earlier calls are left out")
    text = "\n".join([*start, *shown])
    return text if len(text) < 2 * MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]} ..."


def as_text(data: Any) -> str:
    """One value of the log."""
    match data:
        case list() if len(data) > MOST_ITEMS:
            return f"[{', '.join(map(as_text, data[:8]))}, ... {len(data)} in all]"
        case list():
            return f"[{', '.join(map(as_text, data))}]"
        case {"new": name}:
            return f"{name.rpartition('.')[2]}({_arguments(data)})"
        case {"name": name}:
            return ".".join(name.split(".")[-2:])
        case {"array": _, "dtype": dtype, "shape": shape}:
            return f"<{dtype} of shape {shape}>"
        case {"dict": pairs}:
            return f"{{{', '.join(f'{as_text(key)}: {as_text(value)}' for key, value in pairs)}}}"
        case {"float": text} | {"variable": text}:
            return str(text)
    return repr(data)


def _statement(call: Entry) -> str:
    result = f"{call['result']} = " if call["result"] else ""
    return f"{result}{call['function']}({_arguments(call)})"


def _arguments(call: Mapping[str, Any]) -> str:
    keywords = {**call["keywords"], **call.get("attributes", {})}
    named = [f"{name}={as_text(value)}" for name, value in keywords.items()]
    return ", ".join([*map(as_text, call.get("arguments", [])), *named])
