"""Turning the arguments of upstream's calls into JSON data, from which code can make them again.

Numbers, strings, lists and None stay as they are. Anything else is an object of one of these forms:

    {"new": CLASS, "arguments": [...], "keywords": {...}, "attributes": {...}}
        CLASS is a dotted name. "attributes" are assigned after the call. With "inferred": true,
        the keywords are the fields that differ from their defaults, and not what a caller wrote.
    {"name": "tensorrt_llm.bindings.executor.ModelType.DECODER_ONLY"}
    {"array": BASE64_OF_AN_NPY_FILE, "dtype": "float16", "shape": [10, 80], "device": "cpu"}
        "device" is there only for a torch tensor.
    {"dict": [[KEY, VALUE], ...]}
    {"float": "nan"}
    {"variable": "ids_1[0]"}
        The result of an earlier call.
    {"engine": FOLDER}
        The bytes of that engine.
"""

import base64
import dataclasses
import io
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from typing import Any

from trtllm_gate.util.redact import redact

_PUBLIC_MODULES = ("", ".llmapi", ".bindings.executor", ".runtime", "._tensorrt_engine")
_DEEPEST = 32

_made: dict[int, tuple[object, dict[str, Any]]] = {}  # by id; the object is kept so that it holds


@dataclasses.dataclass(frozen=True)
class Variable:
    """Stands for the result of an earlier call."""

    name: str


@dataclasses.dataclass(frozen=True)
class EngineBytes:
    """Stands for the contents of the engine in a folder."""

    folder: str


def remember(made: object, cls: Any, arguments: Any, keywords: Mapping[str, Any]) -> None:
    """Keep the exact call that made an object, for `as_data`."""
    call = {"new": cls, "arguments": arguments, "keywords": keywords, "attributes": {}}
    _made[id(made)] = made, call


def assign(made: object, name: str, value: Any) -> None:
    """Set an attribute of an object that came from `log.new`, and remember that too."""
    setattr(made, name, value)
    if id(made) in _made:
        _made[id(made)][1]["attributes"][name] = value


def forget_objects() -> None:
    _made.clear()


def as_data(value: Any, depth: int = 0) -> Any:
    if isinstance(value, Enum) or hasattr(type(value), "__members__"):
        return {"name": f"{dotted_name(type(value))}.{value.name}"}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, str | PurePath) or depth > _DEEPEST:
        return redact(str(value))
    if isinstance(value, Variable):
        return {"variable": value.name}
    if isinstance(value, EngineBytes):
        return {"engine": value.folder}
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return _array(value)
    if isinstance(value, Mapping):
        return {"dict": [[as_data(k), data] for k, data in keywords_as_data(value, depth).items()]}
    if isinstance(value, list | tuple | range):
        return [each if type(each) is int else as_data(each, depth + 1) for each in value]
    if id(value) in _made:
        return _remembered(_made[id(value)][1], depth)
    keywords = _changed_fields(value, depth)
    return {"new": dotted_name(type(value)), "keywords": keywords, "inferred": True}


def keywords_as_data(keywords: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
    """The same keys, with data for values. Those of `env_overrides` are hidden as secrets."""
    if isinstance(variables := keywords.get("env_overrides"), Mapping):
        keywords = {**keywords, "env_overrides": dict.fromkeys(variables, "***")}
    return {name: as_data(value, depth + 1) for name, value in keywords.items()}


def _remembered(call: dict[str, Any], depth: int) -> dict[str, Any]:
    return {
        "new": dotted_name(call["new"]),
        "arguments": as_data(call["arguments"], depth + 1),
        "keywords": keywords_as_data(call["keywords"], depth),
        "attributes": keywords_as_data(call["attributes"], depth),
    }


def _array(value: Any) -> dict[str, Any]:
    import numpy as np  # pytest's controller loads this module, and has no use for it

    data = {"dtype": str(value.dtype).removeprefix("torch."), "shape": list(value.shape)}
    if hasattr(value, "cpu"):
        data["device"] = value.device.type
        value = (value.float() if data["dtype"] == "bfloat16" else value).cpu().numpy()
    file = io.BytesIO()
    np.save(file, value)
    return {"array": base64.b64encode(file.getvalue()).decode(), **data}


def dotted_name(cls: Any) -> str:
    """The name under which users import a class, which is seldom that of its own module."""
    name = cls.__name__
    for module in (f"tensorrt_llm{ending}" for ending in _PUBLIC_MODULES):
        if getattr(sys.modules.get(module), name, None) is cls:
            return f"{module}.{name}"
    for module in (f"tensorrt_llm{ending}" for ending in _PUBLIC_MODULES):  # under another name
        offered = vars(sys.modules[module]) if module in sys.modules else {}
        if name := next((name for name, value in offered.items() if value is cls), None):
            return f"{module}.{name}"
    return f"{cls.__module__}.{cls.__qualname__}"


def _changed_fields(value: Any, depth: int) -> dict[str, Any]:
    if (given := getattr(value, "model_fields_set", None)) is not None:  # pydantic knows them
        return keywords_as_data({name: getattr(value, name) for name in sorted(given)}, depth)
    defaults: dict[str, Any] = {}
    with suppress(Exception):  # many classes have a required argument
        defaults = _fields(type(value)(), depth)
    return {name: v for name, v in _fields(value, depth).items() if v != defaults.get(name)}


def _fields(value: Any, depth: int) -> dict[str, Any]:
    is_dataclass = dataclasses.is_dataclass(value)
    names = [field.name for field in dataclasses.fields(value)] if is_dataclass else dir(value)
    fields = {}
    for name in names:
        if not (name.startswith("_") or name.isupper()):
            with suppress(Exception):  # a binding's getter may refuse while its field is unset
                if not callable(field := getattr(value, name)) or is_dataclass:
                    fields[name] = field
    return keywords_as_data(fields, depth)
