"""Dataclasses to and from JSON files."""

import dataclasses
import functools
import json
import types
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain)


def write_json(path: Path, value: object) -> None:
    """Replace `path` in one step, so that no reader ever sees half a file."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(to_json(value) + "\n")
    partial.replace(path)


def decode(kind: type[T], data: object) -> T:
    """Parsed JSON as the dataclass `kind`. A ValueError names the field that does not fit."""
    return cast(T, _decode(kind, data, ""))


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, frozenset) else vars(value)


def _decode(kind: Any, data: Any, where: str) -> Any:
    if kind is Any or kind is type(data) or (kind is float and type(data) is int):
        return data
    origin, args = _parts(kind)
    if origin is types.UnionType:
        return None if data is None else _decode(args[0], data, where)
    if origin in (list, frozenset) and isinstance(data, list):
        return origin(_decode(args[0], item, where) for item in data)
    if origin is dict and isinstance(data, dict):
        return {key: _decode(args[1], item, f"{where}/{key}") for key, item in data.items()}
    if dataclasses.is_dataclass(kind) and isinstance(data, dict):
        return _decode_fields(kind, data, where)
    if origin is None and issubclass(kind, Enum) and data in _members(kind):
        return kind(data)
    raise ValueError(f"{where} cannot be {data!r:.60}")


def _decode_fields(kind: Any, data: dict[str, Any], where: str) -> Any:
    hints, required = _fields(kind)
    if missing := required - data.keys():
        raise ValueError(f"{where}/{min(missing)} is missing")
    present = hints.keys() & data.keys()
    return kind(**{name: _decode(hints[name], data[name], f"{where}/{name}") for name in present})


@functools.cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


@functools.cache
def _members(kind: type[Enum]) -> tuple[Enum, ...]:
    return tuple(kind)


@functools.cache
def _fields(kind: type) -> tuple[dict[str, Any], set[str]]:
    absent = dataclasses.MISSING
    fields = dataclasses.fields(kind)
    required = {f.name for f in fields if f.default is absent and f.default_factory is absent}
    return get_type_hints(kind), required
