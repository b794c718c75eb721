"""Compiled classes that only hold values, declared as dataclasses are."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from trtllm_gate.standins import release
from trtllm_gate.standins.bindings.conversion import converter
from trtllm_gate.standins.errors import NoStandIn, check, refusal
from trtllm_gate.standins.native import Native

REQUIRED: Any = object()


@dataclasses.dataclass
class _Field:
    default: Any
    valid: Callable[[Any], object] | None = None
    releases: tuple[str, str] | None = None  # the first that has it, and the first that has not
    name: str = ""
    kind: Any = Any

    def exists(self, name: str) -> bool:
        if self.releases is None:
            return True
        if not release.is_known() and self.default is not REQUIRED:
            return release.mentions(name)
        return release.at_least(self.releases[0]) and not release.at_least(self.releases[1])

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self.name]
        # C++ hands out a copy of a vector, so that changing it in place has no effect.
        return list(value) if type(value) is list else value

    def __set__(self, instance: object, value: Any) -> None:
        try:
            value = converter(self.kind)(value)
        except TypeError as error:
            raise _incompatible(instance, f"{self.name}: {error}") from None
        if self.valid is not None and value is not None:
            check(self.valid(value), f"{self.name} may not be {value}")
        vars(instance)[self.name] = value


def field(
    default: Any = None,
    valid: Callable[[Any], object] | None = None,
    *,
    since: str | None = None,
    before: str | None = None,
) -> Any:
    """A field with a rule for its values, or one that only some releases have."""
    return _Field(default, valid, (since or "0", before or "999") if since or before else None)


class Struct(Native):
    """Takes only its own fields, of their own types. `__post_init__` checks them together.

    `positional` is how many of them may be given by position. An `extensible` class also takes
    attributes that are no fields.
    """

    __fields__: ClassVar[dict[str, _Field]] = {}
    __positional__: ClassVar[int | None]
    __extensible__: ClassVar[bool]

    def __init_subclass__(cls, positional: int | None = None, extensible: bool = False) -> None:
        super().__init_subclass__()
        cls.__fields__ = dict(cls.__fields__)  # those of its base class come first
        cls.__positional__, cls.__extensible__ = positional, extensible
        for name, kind in inspect.get_annotations(cls).items():
            given = vars(cls).get(name, REQUIRED)
            declared = given if isinstance(given, _Field) else _Field(given)
            if declared.exists(name):
                cls.__fields__[name] = dataclasses.replace(declared, name=name, kind=kind)
                setattr(cls, name, cls.__fields__[name])
            else:
                delattr(cls, name)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        names = list(self.__fields__)[: self.__positional__]
        given = dict(zip(names, args, strict=False))
        if len(args) > len(names) or given.keys() & kwargs.keys():
            raise _incompatible(self, "too many arguments by position")
        if unknown := kwargs.keys() - self.__fields__.keys():
            raise _incompatible(self, f"unknown keywords {sorted(unknown)}")
        given.update(kwargs)
        for name, declared in self.__fields__.items():
            value = given.get(name, declared.default)
            if value is REQUIRED:
                raise _incompatible(self, f"{name} is missing")
            declared.__set__(self, value)
        self.__post_init__()

    def __post_init__(self) -> None:
        pass

    def __setattr__(self, name: str, value: Any) -> None:
        if not self.__extensible__ and not hasattr(type(self), name):
            if not release.is_known():
                raise NoStandIn(f"{type(self).__name__}.{name}")
            message = f"{type(self).__name__!r} object has no attribute {name!r}"
            raise refusal(AttributeError(message))
        super().__setattr__(name, value)


def _incompatible(instance: object, reason: str) -> Exception:
    """Another release's binding may well take what these ones refuse."""
    name = type(instance).__name__
    if not release.is_known():
        return NoStandIn(f"{name} as release {release.version()} calls it ({reason})")
    return refusal(TypeError(f"{name}(): incompatible function arguments ({reason})"))


def positive(value: float) -> bool:
    return value > 0


def not_negative(value: float) -> bool:
    return value >= 0
