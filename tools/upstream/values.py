"""Arguments as JSON, so that what the simulator was given can be given to a real tree."""

import json
import pkgutil
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

from trtllm_gate.storage.cache import MANIFEST


class NotPortable(Exception):
    """A value, such as a tensor, that means nothing in another process."""


def encode(value: Any, known: Callable[[Any], Any]) -> Any:
    """`known` encodes the simulator's classes and objects, and gives None for anything else."""
    if isinstance(value, Enum):
        return {"member": [encode(type(value), known), value.name]}
    if isinstance(value, str | Path) and (config := Path(value, "config.json")).is_absolute():
        return _model(config.parent)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [encode(item, known) for item in value]
    if isinstance(value, set | frozenset):
        return {"set": sorted(value)}
    if isinstance(value, dict):
        return {"dict": {key: encode(item, known) for key, item in value.items()}}
    return known(value) or _suite_object(value)


def decode(data: Any, model: Callable[[list[str] | None], str]) -> Any:
    """`model` gives the engine that was built with some flags, or else a Hugging Face folder."""
    match data:
        case list():
            return [decode(item, model) for item in data]
        case {"dict": items}:
            return {key: decode(item, model) for key, item in items.items()}
        case {"set": items}:
            return frozenset(items)
        case {"model": flags}:
            return model(flags)
        case {"member": [owner, name]}:
            return getattr(decode(owner, model), name)
        case {"name": name}:
            return pkgutil.resolve_name(":".join(name.rsplit(".", 1)))
        case {"call": [callee, args, keywords]}:
            return decode(callee, model)(*decode(args, model), **decode(keywords, model))
    return data


def _model(folder: Path) -> dict[str, Any]:
    if (manifest := folder / MANIFEST).is_file():
        return {"model": json.loads(manifest.read_text())["key"]["flags"]}
    return {"model": None}


def _suite_object(value: object) -> dict[str, Any]:
    cls = type(value)
    if not cls.__module__.startswith("fixtures.") or vars(value):
        raise NotPortable(cls.__name__)
    return {"call": [{"name": f"{cls.__module__}.{cls.__name__}"}, [], {"dict": {}}]}
