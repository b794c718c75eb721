"""The classes of attributes and of results, where the source makes them evident."""

import ast
from contextlib import suppress
from dataclasses import dataclass, replace

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import last_name

_TRANSPARENT = {"Optional", "Union", "ClassVar", "Final", "Awaitable", "Annotated"}
_CONTAINERS = {"list", "sequence", "iterable", "iterator", "asynciterator", "set", "deque"}


@dataclass(frozen=True)
class Instance:
    """An object of `cls`, inside `depth` lists. The class is opaque if it is not the package's."""

    cls: Symbol
    depth: int = 0


def instances(package: Package, symbol: Symbol, owner: Symbol | None) -> list[Instance]:
    """What an attribute may hold or a function may return; empty if that is not evident."""
    if owner and _builds_own_class(symbol):
        return [Instance(owner)]
    if symbol.annotations:
        return [i for node in symbol.annotations for i in annotated(package, node, symbol.module)]
    if isinstance(symbol.value, ast.Call):
        cls = package.resolve(symbol.value.func, symbol.module)
        return [Instance(cls)] if cls and cls.kind == "class" else []
    if isinstance(symbol.value, ast.Constant) and symbol.value.value is not None:
        return [Instance(Symbol(f"builtins.{type(symbol.value.value).__name__}", "opaque"))]
    return []


def is_stream(package: Package, cls: Symbol) -> bool:
    """Whether iterating over an object gives that object again, as a streamed result does."""
    steps = filter(None, (package.member(cls, name) for name in ("__next__", "__anext__")))
    return any(syntax.is_name(value, "self") for step in steps for value in _returned(step))


def _returned(function: Symbol) -> list[ast.expr | None]:
    body = (s for node in function.definitions for s in syntax.statements(node.body))
    return [statement.value for statement in body if isinstance(statement, ast.Return)]


def _builds_own_class(symbol: Symbol) -> bool:
    if symbol.annotations:
        return last_name(symbol.annotations[0]) == "Self"
    built = [isinstance(v, ast.Call) and syntax.is_name(v.func, "cls") for v in _returned(symbol)]
    return bool(built) and all(built)


def annotated(package: Package, node: ast.expr, module: str) -> list[Instance]:
    match node:
        case ast.Constant(value=str(text)):
            with suppress(*syntax.PARSE_ERRORS):
                return annotated(package, ast.parse(text, mode="eval").body, module)
        case ast.BinOp(left=left, right=right):
            return annotated(package, left, module) + annotated(package, right, module)
        case ast.Tuple(elts=elements):
            return [found for element in elements for found in annotated(package, element, module)]
        case ast.Subscript(slice=inner) if last_name(node) in _TRANSPARENT:
            return annotated(package, inner, module)
        case ast.Subscript(slice=inner) if last_name(node).lower() in _CONTAINERS:
            return [replace(i, depth=i.depth + 1) for i in annotated(package, inner, module)]
        case ast.Subscript(value=generic):
            return annotated(package, generic, module)
    cls = package.resolve(node, module)
    if cls and cls.value and _is_union(cls.value):
        return annotated(package, cls.value, cls.module)  # another name for a union
    evident = cls and cls.kind in ("class", "opaque") and cls.name not in ("Any", "object")
    return [Instance(cls)] if cls and evident else []


def _is_union(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.BitOr)
    return isinstance(node, ast.Subscript) and last_name(node) in _TRANSPARENT
