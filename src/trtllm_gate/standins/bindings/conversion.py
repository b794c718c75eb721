"""What happens to a Python value on its way into C++: it is checked, narrowed and copied."""

import copy
import enum
import functools
import operator
import struct
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

from trtllm_gate.standins.native import Native
from trtllm_gate.standins.stubs import StubType

Unsigned64 = Annotated[int, range(2**64)]
Double = Annotated[float, "double"]

_INT32 = range(-(2**31), 2**31)
_FLOAT32 = struct.Struct("f")

Converter = Callable[[Any], Any]


@functools.cache
def converter(kind: Any) -> Converter:
    """A function that converts to the annotation `kind`, or raises TypeError.

    A plain `int` or `float` has 32 bits, as most of the runtime's do.
    """
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return lambda value: value
    if kind is int:
        return functools.partial(_integer, _INT32)
    if kind is float:
        return lambda value: _FLOAT32.unpack(_FLOAT32.pack(_number(value)))[0]
    if kind == Double:
        return _number
    if origin is Annotated:
        return functools.partial(_integer, arguments[1])
    if origin is list:
        return functools.partial(_list, converter(arguments[0]))
    if origin in (types.UnionType, typing.Union):
        convert = converter(arguments[0])
        return lambda value: None if value is None else convert(value)
    return functools.partial(_instance, kind)


def is_of_another_kind(value: Any) -> bool:
    """Whether a value that does not convert suggests that this release's field has another type.

    A bad number, text or None comes from the user. Native objects come from the release.
    """
    return isinstance(value, Native | StubType | enum.Enum)


def _integer(allowed: range, value: Any) -> int:
    number = operator.index(value)
    if number not in allowed:
        raise TypeError(f"{number} is out of range")
    return number


def _number(value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{value!r} is not a number")
    return float(value)


def _list(convert: Converter, values: Any) -> list[Any]:
    if isinstance(values, str | bytes | dict) or not hasattr(values, "__getitem__"):
        raise TypeError(f"{type(values).__name__} is not a sequence")
    return [convert(value) for value in values]


def _instance(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{type(value).__name__} is not {kind.__name__}")
    return value if isinstance(value, bool | str | enum.Enum) else copy.copy(value)
