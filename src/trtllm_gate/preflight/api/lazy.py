"""The names that a module serves on demand, through a `__getattr__` or a lazy stand-in module."""

import ast
import re
from collections.abc import Iterator
from importlib.util import resolve_name

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.syntax import constant, last_name

Target = tuple[str, str | None]  # a module, and a name in it
_PATH = re.compile(r"[\w.]+(:\w+)?")


def add_lazy_names(module: Symbol, body: list[ast.stmt], package: str) -> None:
    """Add what the module's loader serves. If we cannot tell what that is, the module is open.

    The loader's own tables and comparisons are the best evidence. Without any, the imports under
    `TYPE_CHECKING` are taken at their word.
    """
    loader = list(_loader(module, body))
    if not loader and "__getattr__" not in module.members:
        return
    served = dict(_served(module, loader, package))
    declared = [member for member in module.members.values() if member.typing_only]
    module.open = not (served or declared)
    for member in declared:
        member.typing_only = bool(served) and member.name not in served and not _is_module(member)
    for name, target in served.items():
        if name not in module.members:
            module.add(name, "alias").target = target
    module.star_imports += _forwarded_to(module, loader)


def _loader(module: Symbol, body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Every node of `__getattr__`, or of the call that makes it or that replaces the module."""
    for node in syntax.statements(body):
        match node:
            case ast.FunctionDef(name="__getattr__"):
                yield from ast.walk(node)
            case ast.Assign(targets=[target], value=ast.Call()):
                if re.search(r"__getattr__|modules\[__name__\]", ast.unparse(target)):
                    yield from ast.walk(node.value)


def _served(module: Symbol, loader: list[ast.AST], package: str) -> Iterator[tuple[str, Target]]:
    imported = {
        alias.asname or alias.name: (_absolute(syntax.imported_from(node), package), alias.name)
        for node in loader
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for node in loader:
        table = node
        if isinstance(node, ast.Name) and node.id in module.members:
            table = module.members[node.id].value or node
        if isinstance(table, ast.Dict):
            for key, value in zip(table.keys, table.values, strict=True):
                yield from _entry(str(constant(key)), value, package)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.In):
            listed = module.members.get(last_name(node.comparators[0]))
            names = listed.value if listed and listed.value else node.comparators[0]
            if isinstance(node.left, ast.Name) and not isinstance(names, ast.Dict):
                yield from ((n, imported.get(n, ("", None))) for n in syntax.strings(names))


def _entry(key: str, value: ast.expr, package: str) -> Iterator[tuple[str, Target]]:
    """A table maps a name to where it comes from, or a module to a list of its names."""
    texts = syntax.strings(value)
    if isinstance(value, ast.List | ast.Set):
        yield from ((name, (_absolute(key, package), name)) for name in texts)
    elif not texts or not _PATH.fullmatch(texts[0]):
        yield key, ("", None)  # it exists, and we cannot see what it is
    elif isinstance(value, ast.Tuple):
        yield key, (_absolute(texts[0], package), texts[1] if texts[1:] else None)
    else:
        source, _, name = texts[0].partition(":")
        yield key, (_absolute(source.removesuffix(f".{key}") or ".", package), name or key)


def _absolute(name: str, package: str) -> str:
    is_absolute = name.partition(".")[0] == package.partition(".")[0]
    try:
        return (
            name if is_absolute else resolve_name(name if name[0] == "." else f".{name}", package)
        )
    except ImportError:  # it leads out of the package
        return ""


def _is_module(alias: Symbol) -> bool:
    """Whether it is a submodule under its own name, which can be imported in any case."""
    return ".".join(filter(None, alias.target)) == alias.path


def _forwarded_to(module: Symbol, loader: list[ast.AST]) -> Iterator[str]:
    """The modules that get any other name, as in `getattr(legacy, name)`."""
    for node in loader:
        match node:
            case ast.Call(func=ast.Name(id="getattr"), args=[ast.Name(id=other), ast.Name(), *_]):
                if (alias := module.members.get(other)) and alias.kind == "alias":
                    yield ".".join(filter(None, alias.target))
