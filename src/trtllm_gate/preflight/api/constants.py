"""The values of defaults and choices, as far as the source spells them out."""

import ast

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api import foreign
from trtllm_gate.preflight.api.model import REQUIRED, Computed
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import last_name

FIELD_CALLS = ("field", "Field", "PrivateAttr")
_MAX_HOPS = 8
_EMPTY = {"list": list, "dict": dict, "tuple": tuple}


def evaluate(package: Package, node: ast.expr, module: str, hops: int = 0) -> object:
    """A Python value, or else a `Computed`."""
    if syntax.constant(node) is not Ellipsis and hops < _MAX_HOPS:
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            value = _evaluate_reference(package, node, module, hops + 1)
            if value is not REQUIRED:
                return value
    return Computed(ast.unparse(node))


def field_default(package: Package, node: ast.expr | None, module: str, hops: int = 0) -> object:
    """The default of a dataclass or pydantic field that is assigned `node`."""
    if isinstance(node, ast.Call) and last_name(node) in FIELD_CALLS:
        options = syntax.keywords(node)
        if factory := options.get("default_factory"):
            return _from_factory(package, factory, module, hops)
        node = options.get("default", node.args[0] if node.args else None)
    if node is None or syntax.constant(node) is Ellipsis:
        return REQUIRED
    return evaluate(package, node, module, hops)


def _from_factory(package: Package, factory: ast.expr, module: str, hops: int) -> object:
    if isinstance(factory, ast.Lambda):
        return evaluate(package, factory.body, module, hops)
    name = ast.unparse(factory)
    return _EMPTY[name]() if name in _EMPTY else Computed(f"{name}()")


def _evaluate_reference(package: Package, node: ast.expr, module: str, hops: int) -> object:
    """`REQUIRED` where it leads to no value."""
    match node:
        case ast.Dict(keys=keys) if None not in keys:
            return {
                str(evaluate(package, key, module, hops)): evaluate(package, value, module, hops)
                for key, value in zip(filter(None, keys), node.values, strict=True)
            }
        case (
            ast.Call(func=ast.Attribute(value=inner, attr="keys"))
            | ast.Call(func=ast.Name(id="list" | "tuple"), args=[inner])
        ):
            value = evaluate(package, inner, module, hops)
            return list(value) if isinstance(value, dict | list | tuple) else REQUIRED
        case ast.Attribute(
            value=ast.Subscript(
                value=ast.Attribute(value=cls, attr="model_fields"),
                slice=ast.Constant(value=str(name)),
            ),
            attr="default",
        ):
            return _named_value(package, ast.Attribute(cls, name), module, hops)
    return _named_value(package, node, module, hops)


def _named_value(package: Package, node: ast.expr, module: str, hops: int) -> object:
    if isinstance(node, ast.Attribute):
        owner = package.resolve(node.value, module)
        if owner and foreign.is_enum(package.lineage(owner)):
            return Computed(f"{owner.name}.{node.attr}")
    symbol = package.resolve(node, module)
    return field_default(package, symbol.value, symbol.module, hops) if symbol else REQUIRED
