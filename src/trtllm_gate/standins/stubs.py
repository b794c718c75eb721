"""Modules that hold our stand-ins, and a strict stub for every other name.

A release imports far more than one request touches. While its modules load, a stub serves as a
base class, a decorator, an annotation or a constant. Any use after that raises `NoStandIn`.
"""

import contextlib
import importlib.machinery
import threading
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trtllm_gate.standins.errors import NoStandIn, refusal

_modules: dict[str, "StubModule"] = {}
_state = threading.local()


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """While one of the release's modules runs its top level, in this thread."""
    before = is_loading()
    _state.loading = True
    try:
        yield
    finally:
        _state.loading = before


def is_loading() -> bool:
    return getattr(_state, "loading", False)


class StubType(type):
    """A stub is a class, so that it can be inherited from and named in `isinstance`."""

    # The release lists the members of its compiled enums while it loads.
    __members__: Mapping[str, Any] = types.MappingProxyType({})

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_") or not _is_stub(cls):
            raise AttributeError(name)
        member = stub(f"{cls.__qualname__}.{name}")
        setattr(cls, name, member)
        return member

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        _refuse_unless_loading(cls)
        if len(args) == 1 and isinstance(args[0], types.FunctionType):
            return stub(f"{args[0].__module__}.{args[0].__qualname__}")
        return stub(f"{cls.__qualname__}()")

    def __getitem__(cls, key: Any) -> Any:
        _refuse_unless_loading(cls)
        return cls

    def __iter__(cls) -> Iterator[Any]:
        _refuse_unless_loading(cls)
        return iter(())

    def __bool__(cls) -> bool:
        _refuse_unless_loading(cls)
        return True

    def __index__(cls) -> int:
        raise NoStandIn(_missing_name(cls))


class _Stub(metaclass=StubType):
    pass


def stub(name: str) -> Any:
    short = name.rpartition(".")[2]
    is_caught = "Error" in short or "Exception" in short  # `except` takes only exceptions
    return StubType(short, (_Stub, Exception) if is_caught else (_Stub,), {"__qualname__": name})


def _is_stub(cls: type) -> bool:
    """False for a class of the release's that inherits from one."""
    return _Stub in cls.__bases__


def _missing_name(cls: type) -> str:
    return next(base.__qualname__ for base in cls.__mro__ if _is_stub(base))


def _refuse_unless_loading(cls: type) -> None:
    if not is_loading():
        raise NoStandIn(_missing_name(cls))


class StubModule(types.ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        self.__path__: list[str] = []
        self.__lacks__: list[Callable[[str], bool]] = []

    def leave_out(self, lacks: Callable[[str], bool]) -> None:
        """Have neither a stand-in nor a stub for the names that the real module `lacks`."""
        self.__lacks__.append(lacks)
        for name, member in list(vars(self).items()):
            # Submodules stay, since a wheel may come without their stubs.
            if not name.startswith("_") and lacks(name) and not isinstance(member, StubModule):
                delattr(self, name)

    def __getattr__(self, name: str) -> Any:
        is_absent = not name.startswith("_") and any(lacks(name) for lacks in self.__lacks__)
        if name.startswith("__") or is_absent:
            raise refusal(AttributeError(f"module {self.__name__!r} has no attribute {name!r}"))
        member = stub(f"{self.__name__}.{name}")
        setattr(self, name, member)
        return member


class View(types.ModuleType):
    """A real module with some of its members replaced."""

    def __init__(self, real: Any, **replaced: Any) -> None:
        super().__init__(real.__name__)
        vars(self).update(replaced, __real__=real)

    def __getattr__(self, name: str) -> Any:
        member = getattr(vars(self)["__real__"], name)
        setattr(self, name, member)
        return member


def module(name: str) -> StubModule:
    """The one module of that dotted name, linked to its parents."""
    if name not in _modules:
        _modules[name] = StubModule(name)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(module(parent), child, _modules[name])
    return _modules[name]


def modules_under(root: str) -> list[StubModule]:
    return [each for name, each in _modules.items() if f"{name}.".startswith(f"{root}.")]


def provide(module_name: str, /, *named: Any, **members: Any) -> None:
    """Put stand-ins into a native module, or into a namespace such as `torch.ops.trtllm`.

    Classes and functions may be given by position, and then go under their own names.
    """
    vars(module(module_name)).update({each.__name__: each for each in named} | members)
