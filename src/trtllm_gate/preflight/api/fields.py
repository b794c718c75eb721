"""Default values, and the constructors that dataclasses and pydantic generate from fields."""

import ast
from dataclasses import replace

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api import foreign
from trtllm_gate.preflight.api.model import REQUIRED, CallSignature, Computed, Parameter, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.validators import taken_by_validators
from trtllm_gate.preflight.syntax import constant, last_name

_FIELD_CALLS = ("field", "Field", "PrivateAttr")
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
    if isinstance(node, ast.Call) and last_name(node) in _FIELD_CALLS:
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
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            start, end = (evaluate(package, part, module, hops) for part in (left, right))
            return start + end if isinstance(start, list) and isinstance(end, list) else REQUIRED
        case ast.Attribute(value=ast.Subscript(value=table, slice=key), attr="default"):
            named = package.resolve(table, module) if isinstance(table, ast.Name) else None
            if named and named.value:  # as after `FIELDS = Args.model_fields`
                table, module = named.value, named.module
            if isinstance(table, ast.Attribute) and table.attr == "model_fields":
                node = ast.Attribute(table.value, str(syntax.constant(key)))
    return _named_value(package, node, module, hops)


def _named_value(package: Package, node: ast.expr, module: str, hops: int) -> object:
    if isinstance(node, ast.Attribute):
        owner = package.resolve(node.value, module)
        if owner and foreign.is_enum(package.lineage(owner)):
            return Computed(f"{owner.name}.{node.attr}")
    symbol = package.resolve(node, module)
    return field_default(package, symbol.value, symbol.module, hops) if symbol else REQUIRED


def generated_constructor(package: Package, cls: Symbol) -> CallSignature | None:
    lineage = package.lineage(cls)
    if foreign.inherits(lineage, "BaseModel"):
        return _pydantic(package, lineage)
    if foreign.inherits(lineage, "NamedTuple"):
        return CallSignature(_dataclass_fields(package, [cls]))
    decorator = _dataclass_decorator(cls)
    if decorator is None or constant(syntax.keywords(decorator).get("init")) is False:
        return None
    return CallSignature(_dataclass_fields(package, list(filter(_dataclass_decorator, lineage))))


def _dataclass_decorator(cls: Symbol) -> ast.expr | None:
    decorators = cls.node.decorator_list if cls.node else []
    return next((node for node in decorators if last_name(node) == "dataclass"), None)


def _options(field: Symbol) -> dict[str, ast.expr]:
    return syntax.keywords(field.value) if last_name(field.value) in _FIELD_CALLS else {}


def _dataclass_fields(package: Package, lineage: list[Symbol]) -> tuple[Parameter, ...]:
    found: dict[str, Parameter | None] = {}
    for cls in reversed(lineage):
        keyword_only = bool(constant(syntax.keywords(_dataclass_decorator(cls)).get("kw_only")))
        for field in cls.members.values():
            kinds = list(map(last_name, field.annotations))
            if "KW_ONLY" in kinds:
                keyword_only = True
            elif field.is_field or "ClassVar" in kinds:
                found[field.name] = _dataclass_field(package, field, keyword_only)
    return tuple(filter(None, found.values()))


def _dataclass_field(package: Package, field: Symbol, keyword_only: bool) -> Parameter | None:
    options = {name: constant(node) for name, node in _options(field).items()}
    if options.get("init") is False or not field.is_field:
        return None
    return _parameter(package, field, positional=not options.get("kw_only", keyword_only))


def _parameter(package: Package, field: Symbol, positional: bool) -> Parameter:
    default = field_default(package, field.value, field.module)
    annotation = field.annotations[0] if field.annotations else None
    return Parameter(field.name, default, positional, annotation=annotation, module=field.module)


def _pydantic(package: Package, lineage: list[Symbol]) -> CallSignature:
    fields = {m.name: m for cls in reversed(lineage) for m in cls.members.values() if m.is_field}
    public = [f for name, f in fields.items() if name[0] != "_" and name != "model_config"]
    parameters = {field.name: _pydantic_field(package, field) for field in public}
    taken = taken_by_validators(package, lineage)
    parameters |= {it.name: it for it in taken or () if it.name not in parameters}
    signature = CallSignature(tuple(parameters.values()))
    extra = next(filter(None, (_extra(package, cls) for cls in lineage)), "ignore")
    if taken is None:
        return replace(signature, other_keywords="unknown")
    if extra == "forbid":
        return signature
    return replace(signature, other_keywords="ignored" if extra == "ignore" else "unknown")


def _pydantic_field(package: Package, field: Symbol) -> Parameter:
    declared = [node for key, node in _options(field).items() if key.endswith("alias")]
    names = [constant(child) for node in declared for child in ast.walk(node)]
    aliases = tuple(name for name in names if isinstance(name, str) and name != field.name)
    return replace(_parameter(package, field, positional=False), aliases=aliases)


def _extra(package: Package, cls: Symbol) -> object:
    """The model's own setting for unknown keywords, in any of pydantic's three spellings."""
    if setting := cls.members.get("model_config"):
        value = setting.value and evaluate(package, setting.value, cls.module)
        called = constant(syntax.keywords(setting.value).get("extra"))
        return value.get("extra") if isinstance(value, dict) else called
    if (config := cls.members.get("Config")) and "extra" in config.members:
        return constant(config.members["extra"].value)
    given = cls.node.keywords if cls.node else []
    return next((constant(keyword.value) for keyword in given if keyword.arg == "extra"), None)
