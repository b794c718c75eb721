"""Stand-ins for native code and for packages that a tree imports but our checks never run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Stubs(MetaPathFinder, Loader):
    """Serves every module under `roots`. `facts` holds, by dotted name, what must be real."""

    def __init__(self, roots: Sequence[str], facts: Mapping[str, object]) -> None:
        self._prefixes = tuple(f"{root}." for root in roots)
        self._known = dict(facts)
        self.exists: Callable[[str], bool] = lambda name: True

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        ours = f"{name}.".startswith(self._prefixes) and self.exists(name)
        return ModuleSpec(name, self, is_package=True) if ours else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: self.member(module.__name__, name)

    def member(self, owner: str, name: str) -> Any:
        """The same class each time, so that it can be a base, an annotation or an enum value."""
        path = f"{owner}.{name}"
        if path not in self._known:
            if name.startswith("__") or not self.exists(path):
                raise AttributeError(f"{owner} has no attribute {name!r}")
            self._known[path] = Hollow(name, (Anything,), {"_stubs": self, "_path": path})
        return self._known[path]


class Hollow(type):
    _stubs: Stubs
    _path: str

    @property
    def __members__(cls) -> dict[str, Any]:
        return {}

    def __getattr__(cls, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)
        return cls._stubs.member(cls._path, name)

    def __getitem__(cls, _: object) -> "Hollow":
        return cls

    def __iter__(cls) -> Iterator[Any]:
        yield from ()


class Anything:
    """As a decorator it returns the function, and otherwise it does nothing."""

    def __init__(self, *_: object, **__: object) -> None: ...

    def __getattr__(self, name: str) -> "Anything":
        if name[0] == "_":
            raise AttributeError(name)
        return Anything()

    def __call__(self, *args: object, **_: object) -> object:
        match args:
            case [function] if callable(function):
                return function
        return self

    def __enter__(self) -> None: ...

    def __exit__(self, *_: object) -> None: ...

    def __iter__(self) -> Iterator[Any]:
        yield from ()
