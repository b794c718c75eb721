"""Compiled classes that only hold values, declared as dataclasses are."""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from typing import Any, ClassVar

from trtllm_gate.standins.bindings.conversion import converter, is_of_another_kind
from trtllm_gate.standins.declarations import Parameter, bind
from trtllm_gate.standins.errors import NoStandIn, check, refusal
from trtllm_gate.standins.native import Native, missing

REQUIRED: Any = object()
_OURS = ("trtllm_gate.standins.", "trtllm_gate.simulator.")


@dataclasses.dataclass
class Field:
    default: Any
    valid: Callable[[Any], object] | None = None
    assertion: str = ""  # as the C++ words that rule, where we have seen it
    name: str = ""
    kind: Any = Any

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
            if is_of_another_kind(value):
                raise NoStandIn(f"{type(instance).__name__}.{self.name} as {value!r}") from None
            raise incompatible(instance, f"{self.name}: {error}") from None
        if self.valid is not None and value is not None:
            check(self.valid(value), self.assertion or f"{self.name} may not be {value}")
        vars(instance)[self.name] = value


def field(default: Any, valid: Callable[[Any], object] | None = None, assertion: str = "") -> Any:
    """A field with a rule for its values."""
    return Field(default, valid, assertion)


@dataclasses.dataclass
class NewField:
    """One that the release has and we do not handle. It may only keep its default."""

    parameter: Parameter

    def __get__(self, instance: object, owner: type) -> Any:
        name = self.parameter.name
        if instance is None:
            return self
        if name not in vars(instance):
            raise NoStandIn(f"{owner.__name__}.{name}")
        return vars(instance)[name]

    def __set__(self, instance: "Struct", value: Any) -> None:
        name = self.parameter.name
        if not instance.__reports__ and not self.parameter.is_default(value):
            raise NoStandIn(f"{type(instance).__name__}.{name} = {value!r:.80}")
        vars(instance)[name] = value


class Struct(Native):
    """Takes only its own fields, of their own types. `__post_init__` checks them together.

    `positional` is how many of them may be given by position. An `extensible` class also takes
    attributes that are no fields. A class that `reports` only carries values, so it can hold a
    field that we do not know. `fitting.fit()` then makes the class agree with one release.
    """

    __fields__: ClassVar[dict[str, Field]] = {}  # all that we handle, whether the release has them
    __new_fields__: ClassVar[dict[str, NewField]]
    __overloads__: ClassVar[list[list[Parameter]]]  # of the release's constructor, if we know them
    __absent__: ClassVar[frozenset[str]]  # those of our fields that the release lacks
    __sealed__: ClassVar[bool]
    __positional__: ClassVar[int | None]
    __extensible__: ClassVar[bool]
    __reports__: ClassVar[bool]

    def __init_subclass__(
        cls, positional: int | None = None, extensible: bool = False, reports: bool = False
    ) -> None:
        super().__init_subclass__()
        cls.__positional__, cls.__extensible__, cls.__reports__ = positional, extensible, reports
        cls.__new_fields__, cls.__overloads__ = {}, []
        cls.__absent__, cls.__sealed__ = frozenset(), False
        fields = dict(cls.__fields__)  # those of its base class come first
        for name, kind in inspect.get_annotations(cls).items():
            given = vars(cls).get(name, REQUIRED)
            written = given if isinstance(given, Field) else Field(given)
            fields[name] = dataclasses.replace(written, name=name, kind=kind)
        cls.__fields__ = {name: dataclasses.replace(each) for name, each in fields.items()}
        for name, each in cls.__fields__.items():
            setattr(cls, name, each)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given, values = _bound(self, args, kwargs), vars(self)
        for name, each in self.__fields__.items():
            if name in given:
                each.__set__(self, given.pop(name))
            elif each.default is REQUIRED and not (args or kwargs):
                raise incompatible(self, f"{name} is missing")
            elif each.default is REQUIRED:
                raise NoStandIn(f"{type(self).__name__} without {name}")
            elif name not in self.__absent__:
                is_object = isinstance(each.default, Struct)
                values[name] = type(each.default)() if is_object else each.default
        for name, new in self.__new_fields__.items():
            if not (new.parameter.required or new.parameter.expression):
                values[name] = new.parameter.default
        for name, value in given.items():
            new = self.__new_fields__.get(name) or NewField(Parameter(name, required=True))
            new.__set__(self, value)
        self.__post_init__()

    def __post_init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        caller = sys._getframe(1)
        if name not in self.__fields__:
            raise missing(type(self), name, caller)
        # A field that this release lacks. For our own rules it has its default.
        if str(caller.f_globals.get("__name__")).startswith(_OURS):
            return self.__fields__[name].default
        raise _no_attribute(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(type(self), name) or name in vars(self):
            super().__setattr__(name, value)
        elif self.__sealed__:
            raise _no_attribute(self, name)
        elif self.__extensible__ or self.__reports__:
            super().__setattr__(name, value)
        else:
            NewField(Parameter(name, required=True)).__set__(self, value)


def _bound(instance: Struct, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments by name. Only a call that the release's own signatures rule out is refused."""
    if not instance.__overloads__:
        names = list(instance.__fields__)[: instance.__positional__]
        if len(args) > len(names):
            raise NoStandIn(f"{type(instance).__name__} with {len(args)} arguments by position")
        return dict(zip(names, args, strict=False)) | kwargs
    reasons = []
    for overload in instance.__overloads__:
        try:
            return bind(overload, args, kwargs)
        except TypeError as error:
            reasons.append(str(error))
    raise incompatible(instance, "; ".join(reasons))


def incompatible(instance: object, reason: str) -> TypeError:
    name = type(instance).__name__
    return refusal(TypeError(f"{name}(): incompatible function arguments ({reason})"))


def _no_attribute(instance: object, name: str) -> AttributeError:
    return refusal(AttributeError(f"{type(instance).__name__!r} object has no attribute {name!r}"))


def positive(value: float) -> bool:
    return value > 0


def not_negative(value: float) -> bool:
    return value >= 0
