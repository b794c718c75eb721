"""Wraps the simulator's modules, classes and functions from outside, to tell a journal of uses."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from types import FrameType, ModuleType
from typing import Any

from tools.upstream.exports import PROTOCOLS
from tools.upstream.journal import Journal

Function = Callable[..., Any]


def watch_module(journal: Journal, module: ModuleType) -> None:
    prefix = module.__name__

    def note(frame: FrameType, _: object, name: str, found: list[Any]) -> None:
        journal.read(frame, f"{prefix}.{name}", refused=not found)
        for value in found:
            journal.fetched(frame, value, f"{prefix}.{name}")

    reader = _reader(journal, ModuleType.__getattribute__, note)
    module.__class__ = type("module", (ModuleType,), {"__getattribute__": reader})


def watch_class(journal: Journal, cls: Any) -> None:
    def note(frame: FrameType, owner: object, name: str, found: list[Any]) -> None:
        journal.read(frame, f"{journal.name_of(frame, type(owner))}.{name}", refused=not found)

    for name in dir(cls):
        if not name.startswith("__") or name in PROTOCOLS:
            _watch_method(journal, cls, name)
    cls.__init__ = watched(journal, cls.__init__, cls, "", 1)
    cls.__getattribute__ = _reader(journal, object.__getattribute__, note)
    cls.__setattr__ = _writer(journal, cls.__setattr__, note)


def watched(journal: Journal, function: Function, owner: Any, suffix: str, skip: int) -> Function:
    """`skip` is 1 where the first argument is `self` or `cls`."""

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        frame, refused = sys._getframe(1), False
        try:
            return function(*args, **keywords)
        except TypeError:
            refused = True
            raise
        finally:
            if journal.is_client(frame.f_code.co_filename):
                name = journal.name_of(frame, owner) + suffix
                journal.called(frame, name, (args[skip:], keywords), refused)

    return call


def _watch_method(journal: Journal, cls: type, name: str) -> None:
    member = inspect.getattr_static(cls, name)
    if isinstance(member, classmethod | staticmethod):
        skip = isinstance(member, classmethod)
        setattr(cls, name, type(member)(watched(journal, member.__func__, cls, f".{name}", skip)))
    elif inspect.isfunction(member):
        setattr(cls, name, watched(journal, member, cls, f".{name}", 1))


def _reader(journal: Journal, original: Function, note: Function) -> Function:
    def read(self: object, name: str) -> Any:
        frame = sys._getframe(1)
        if name.startswith("__") or not journal.is_client(frame.f_code.co_filename):
            return original(self, name)
        found: list[Any] = []
        try:
            found.append(original(self, name))
            return found[0]
        finally:
            note(frame, self, name, found)

    return read


def _writer(journal: Journal, original: Function, note: Function) -> Function:
    def write(self: object, name: str, value: object) -> None:
        frame = sys._getframe(1)
        if journal.is_client(frame.f_code.co_filename):
            note(frame, self, name, [value])
        original(self, name, value)

    return write
