"""Looking up names in a package as Python would, through re-exports and base classes."""

import ast
import builtins
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property

from trtllm_gate.preflight.api import foreign
from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.api.module import read_module
from trtllm_gate.preflight.syntax import constant
from trtllm_gate.util.release_files import EXTENSION_SUFFIXES, PACKAGE, SOURCE_SUFFIXES, Files

BINDINGS = f"{PACKAGE}.bindings"
_PREFERENCE = ("/__init__.py", "/__init__.pyi", ".py", ".pyi")


class Package:
    """A lookup gives None for a name that is surely absent, and an opaque symbol if unsure."""

    def __init__(self, files: Files, native: Callable[[], Mapping[str, Symbol]] = dict) -> None:
        self.files = files
        self._native_modules = cache(native)
        self._modules: dict[str, Symbol | None] = {}
        self._following: set[tuple[Symbol, str]] = set()
        self._lineages: dict[Symbol, list[Symbol]] = {}

    @cached_property
    def module_names(self) -> frozenset[str]:
        suffixes = SOURCE_SUFFIXES + EXTENSION_SUFFIXES
        stems = (name.partition(".")[0] for name in self.files.names if name.endswith(suffixes))
        paths = [stem.removesuffix("/__init__").split("/") for stem in stems]
        return frozenset(".".join(p[: n + 1]) for p in paths for n in range(len(p)))

    def file_of(self, module: str) -> str | None:
        names = (module.replace(".", "/") + suffix for suffix in _PREFERENCE)
        return next((name for name in names if name in self.files.names), None)

    def module(self, name: str) -> Symbol | None:
        if name not in self._modules:
            self._modules[name] = self._load(name)
        return self._modules[name]

    def member(self, owner: Symbol, name: str) -> Symbol | None:
        if (owner, name) in self._following:  # `from . import name`, or a cycle
            return self.module(f"{owner.path}.{name}") if owner.kind == "module" else None
        self._following.add((owner, name))
        try:
            lookup = self._in_module if owner.kind == "module" else self._in_class
            return lookup(owner, name)
        finally:
            self._following.discard((owner, name))

    def member_names(self, owner: Symbol) -> set[str]:
        if owner.kind != "module":
            return {name for cls in self.lineage(owner) for name in cls.members}
        children = (name.rpartition(".") for name in self.module_names)
        names = {child for parent, _, child in children if parent == owner.path}
        starred = (m for m in self._starred(owner) if m.kind == "module")
        return names.union(owner.members, *(filter(_exports(m), m.members) for m in starred))

    def resolve(self, node: ast.expr | None, module: str) -> Symbol | None:
        """The symbol that a name or dotted name means in `module`."""
        match node:
            case ast.Name(id=name):
                scope = self.module(module)
                found = self.member(scope, name) if scope and name != PACKAGE else None
                return found or self.module(f"builtins.{name}" if hasattr(builtins, name) else name)
            case ast.Attribute(value=value, attr=name):
                owner = self.resolve(value, module)
                return owner and self.member(owner, name)
        return None

    def lineage(self, cls: Symbol) -> list[Symbol]:
        """The class and its bases, each before those that it inherits from."""
        if cls not in self._lineages:
            self._lineages[cls] = [cls]
            chain = [symbol for base in cls.bases for symbol in self._base_lineage(base, cls)]
            self._lineages[cls] = [cls, *reversed(dict.fromkeys(reversed(chain)))]
        return self._lineages[cls]

    def _base_lineage(self, base: ast.expr, cls: Symbol) -> list[Symbol]:
        found = self.resolve(base.value if isinstance(base, ast.Subscript) else base, cls.module)
        if found and found.kind == "class":
            return self.lineage(found)
        return [Symbol(found.path if found else ast.unparse(base), "opaque")]

    def _load(self, name: str) -> Symbol | None:
        if name.partition(".")[0] != PACKAGE:
            return Symbol(name, "opaque")
        if file := self.file_of(name):
            return read_module(name, self.files.read(file), is_package="/__init__." in file)
        if f"{name}.".startswith(f"{BINDINGS}."):
            return self._native_module(name)
        if name not in self.module_names:
            parent = self.module(name.rpartition(".")[0])
            return Symbol(name, "opaque") if parent and parent.kind == "opaque" else None
        is_folder = any(other.startswith(f"{name}.") for other in self.module_names)
        return Symbol(name, "module" if is_folder else "opaque", name)

    def _native_module(self, name: str) -> Symbol | None:
        """Wheels have no stubs for nested submodules, so the parent says whether one exists."""
        if modules := self._native_modules():
            return modules.get(name)
        parent_name, _, child = name.rpartition(".")
        parent = self.module(parent_name) if name != BINDINGS else None
        imported = parent and child in parent.members and parent.members[child].kind == "alias"
        is_absent = parent and parent.kind == "module" and not parent.open and not imported
        return None if is_absent else Symbol(name, "opaque")

    def _in_module(self, module: Symbol, name: str) -> Symbol | None:
        if name in module.members:
            return self._follow(module.members[name])
        sources = [source for source in self._starred(module) if _exports(source)(name)]
        found = [symbol for source in sources if (symbol := self.member(source, name))]
        visible = next((symbol for symbol in found if symbol.kind != "opaque"), None)
        unsure = found or module.open or name.startswith("__")
        opaque = Symbol(f"{module.path}.{name}", "opaque") if unsure else None
        return visible or self.module(f"{module.path}.{name}") or opaque

    def _starred(self, module: Symbol) -> Iterator[Symbol]:
        return filter(None, map(self.module, reversed(module.star_imports)))

    def _in_class(self, cls: Symbol, name: str) -> Symbol | None:
        lineage = self.lineage(cls)
        if found := [base.members[name] for base in lineage if name in base.members]:
            return self._follow(min(found, key=lambda symbol: symbol.on_instance))
        source = next((base for base in lineage if foreign.may_have(base, name)), None)
        owner = source if source and foreign.is_known(source) else cls
        return Symbol(f"{owner.path}.{name}", "opaque") if source or cls.kind != "class" else None

    def _follow(self, symbol: Symbol) -> Symbol:
        if symbol.kind == "alias":
            module, name = self.module(symbol.target[0]), symbol.target[1]
            found = self.member(module, name) if module and name else module
            return found or Symbol(symbol.path, "opaque")
        renamed = self.resolve(symbol.value, symbol.module) if not symbol.annotations else None
        return renamed if renamed and renamed.kind in ("class", "function", "module") else symbol


def _exports(module: Symbol) -> Callable[[str], bool]:
    declared = module.members.get("__all__")
    if declared and isinstance(declared.value, ast.List | ast.Tuple):
        return set(map(constant, declared.value.elts)).__contains__
    return lambda name: not name.startswith("_")
