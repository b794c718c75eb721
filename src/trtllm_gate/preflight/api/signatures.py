"""What a function or class can be called with, following `**kwargs` to where they end up."""

import ast
from dataclasses import dataclass, replace

from trtllm_gate.preflight.api import foreign, llm
from trtllm_gate.preflight.api.constants import evaluate
from trtllm_gate.preflight.api.fields import generated_constructor
from trtllm_gate.preflight.api.forwarding import with_forwarded
from trtllm_gate.preflight.api.model import (
    ANYTHING,
    REQUIRED,
    CallSignature,
    FunctionNode,
    Parameter,
    Symbol,
)
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import last_name

_MAX_HOPS = 8
_REPLACING_DECORATORS = {"command", "group", "fixture", "singledispatch", "singledispatchmethod"}


def signatures(
    package: Package, symbol: Symbol, owner: Symbol | None = None, unbound: bool = False
) -> list[CallSignature]:
    """The overloads of `symbol`. `owner` is the class that a method was reached through."""
    return _Reader(package, owner, hops=0).of(symbol, unbound)


@dataclass(frozen=True)
class _Reader:
    package: Package
    owner: Symbol | None
    hops: int

    def of(self, symbol: Symbol, unbound: bool = False) -> list[CallSignature]:
        if self.hops > _MAX_HOPS or symbol.kind not in ("class", "function"):
            return [ANYTHING]
        if symbol.kind == "class":
            return replace(self, owner=symbol).constructor(self.package.lineage(symbol))
        return symbol.native or [self._read(node, symbol, unbound) for node in symbol.definitions]

    def constructor(self, lineage: list[Symbol]) -> list[CallSignature]:
        if foreign.is_enum(lineage):
            return [ANYTHING]
        for cls in lineage:
            if method := cls.members.get("__init__") or cls.members.get("__new__"):
                return self.of(method)
            if not self._inherits_constructor(cls) and (
                generated := generated_constructor(self.package, cls)
            ):
                return [generated]
            if foreign.may_construct(cls):
                return [ANYTHING]
        return [CallSignature()]

    def _inherits_constructor(self, cls: Symbol) -> bool:
        lineage = self.package.lineage(cls)
        is_model = foreign.inherits(lineage, "BaseModel")
        return is_model and any("__init__" in base.members for base in lineage)

    def _read(self, node: FunctionNode, symbol: Symbol, unbound: bool) -> CallSignature:
        decorators = set(map(last_name, node.decorator_list))
        if decorators & _REPLACING_DECORATORS:
            return ANYTHING
        is_method = symbol.path != f"{symbol.module}.{symbol.name}"
        bound = "classmethod" in decorators or not (unbound or "staticmethod" in decorators)
        skipped = is_method and bound and bool(node.args.posonlyargs or node.args.args)
        parameters = self._parameters(node.args, symbol.module)[skipped:]
        own = CallSignature(parameters, bool(node.args.vararg), raises=_raised(node))
        return with_forwarded(own, node, lambda call: self._targets(call, symbol))

    def _parameters(self, args: ast.arguments, module: str) -> tuple[Parameter, ...]:
        ordered = [*args.posonlyargs, *args.args]
        defaults = [*[None] * (len(ordered) - len(args.defaults)), *args.defaults]
        return tuple(
            Parameter(
                arg.arg,
                evaluate(self.package, default, module) if default else REQUIRED,
                positional=arg in ordered,
                keyword=arg not in args.posonlyargs,
            )
            for arg, default in zip(
                ordered + args.kwonlyargs, defaults + args.kw_defaults, strict=True
            )
        )

    def _targets(self, call: ast.Call, symbol: Symbol) -> list[CallSignature]:
        deeper, owner = replace(self, hops=self.hops + 1), self.owner
        match call.func:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr="__init__") if owner:
                return deeper._inherited_constructor(owner, symbol)
            case ast.Name(id="cls") if owner:
                return deeper.of(owner)
            case ast.Attribute(attr="from_kwargs") if owner:
                arguments = llm.arguments_class(self.package, owner, symbol.module)
                return deeper.of(arguments) if arguments else []
        target = self.package.resolve(call.func, symbol.module)
        return deeper.of(target) if target and target.kind == "class" else []

    def _inherited_constructor(self, owner: Symbol, method: Symbol) -> list[CallSignature]:
        lineage = self.package.lineage(owner)
        at = next((i for i, cls in enumerate(lineage) if method in cls.members.values()), None)
        if at is None:
            return []
        later = lineage[at + 1 :]
        is_model = foreign.inherits(lineage, "BaseModel")
        if is_model and not any("__init__" in cls.members for cls in later):
            return [generated_constructor(self.package, owner) or ANYTHING]
        return self.constructor(later)


def _raised(node: FunctionNode) -> str | None:
    body = node.body[1:] if ast.get_docstring(node) else node.body
    error = last_name(body[0].exc) if body and isinstance(body[0], ast.Raise) else None
    return None if error == "NotImplementedError" else error
