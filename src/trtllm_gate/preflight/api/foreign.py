"""What we know of base classes that come from outside the package."""

import builtins
import enum
from collections.abc import Iterable

from trtllm_gate.preflight.api.model import Symbol

_EMPTY = {"ABC", "Generic", "Protocol"}
_ENUMS = {"Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"}
_PYDANTIC_1 = {"dict", "json", "copy", "schema", "construct", "parse_obj", "validate"}
_NAMED_TUPLE = {"_asdict", "_replace", "_fields", "_make", "count", "index"}


def may_have(base: Symbol, name: str) -> bool:
    """Whether `base` may provide `name` although no source that we read defines it."""
    if base.kind != "opaque":
        return base.open or name.startswith("__")
    if base.path.startswith("builtins."):
        return hasattr(getattr(builtins, base.name, None), name)
    if base.name in _ENUMS:
        return name in ("name", "value") or hasattr(enum.IntFlag, name)
    if base.name == "BaseModel":
        return name.startswith("model_") or name in _PYDANTIC_1
    return name in _NAMED_TUPLE if base.name == "NamedTuple" else base.name not in _EMPTY


def is_known(base: Symbol) -> bool:
    """Whether `may_have` is exact for this base."""
    is_standard = base.name in {*_ENUMS, "BaseModel", "NamedTuple"}
    return base.kind == "opaque" and (is_standard or base.path.startswith("builtins."))


def inherits(lineage: Iterable[Symbol], *names: str) -> bool:
    return any(base.kind == "opaque" and base.name in names for base in lineage)


def is_enum(lineage: Iterable[Symbol]) -> bool:
    return inherits(lineage, *_ENUMS)


def may_construct(base: Symbol) -> bool:
    """Whether `base` may bring a constructor that we cannot read."""
    return base.kind == "opaque" and base.name not in {*_EMPTY, "object"}
