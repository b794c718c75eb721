"""The constructors that dataclasses, named tuples and pydantic models generate."""

import ast
from dataclasses import replace

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api import foreign
from trtllm_gate.preflight.api.constants import FIELD_CALLS, evaluate, field_default
from trtllm_gate.preflight.api.model import CallSignature, Parameter, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import constant, last_name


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


def _fields(cls: Symbol) -> list[Symbol]:
    return [member for member in cls.members.values() if member.is_field]


def _is_class_variable(member: Symbol) -> bool:
    return "ClassVar" in map(last_name, member.annotations)


def _options(field: Symbol) -> dict[str, ast.expr]:
    return syntax.keywords(field.value) if last_name(field.value) in FIELD_CALLS else {}


def _dataclass_fields(package: Package, lineage: list[Symbol]) -> tuple[Parameter, ...]:
    found: dict[str, Parameter | None] = {}
    for cls in reversed(lineage):
        keyword_only = bool(constant(syntax.keywords(_dataclass_decorator(cls)).get("kw_only")))
        for field in (m for m in cls.members.values() if m.is_field or _is_class_variable(m)):
            if "KW_ONLY" in map(last_name, field.annotations):
                keyword_only = True
            else:
                found[field.name] = _dataclass_field(package, field, keyword_only)
    return tuple(filter(None, found.values()))


def _dataclass_field(package: Package, field: Symbol, keyword_only: bool) -> Parameter | None:
    options = {name: constant(node) for name, node in _options(field).items()}
    if options.get("init") is False or not field.is_field:
        return None
    default = field_default(package, field.value, field.module)
    return Parameter(field.name, default, positional=not options.get("kw_only", keyword_only))


def _pydantic(package: Package, lineage: list[Symbol]) -> CallSignature:
    fields = {field.name: field for cls in reversed(lineage) for field in _fields(cls)}
    public = [f for name, f in fields.items() if name[0] != "_" and name != "model_config"]
    signature = CallSignature(tuple(_pydantic_field(package, field) for field in public))
    extra = next(filter(None, (_extra(package, cls) for cls in lineage)), "ignore")
    if extra == "forbid":
        return signature
    return replace(signature, other_keywords="ignored" if extra == "ignore" else "unknown")


def _pydantic_field(package: Package, field: Symbol) -> Parameter:
    declared = [node for key, node in _options(field).items() if key.endswith("alias")]
    names = [constant(child) for node in declared for child in ast.walk(node)]
    aliases = tuple(name for name in names if isinstance(name, str) and name != field.name)
    default = field_default(package, field.value, field.module)
    return Parameter(field.name, default, positional=False, aliases=aliases)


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
