"""What a function or class can be called with, following `**kwargs` to where they end up."""

import ast
from dataclasses import dataclass, replace

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api import foreign, llm, model
from trtllm_gate.preflight.api.fields import evaluate, generated_constructor
from trtllm_gate.preflight.api.model import ANYTHING, REQUIRED, CallSignature, Parameter, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import is_name, last_name

_MAX_HOPS = 8
_REPLACING_DECORATORS = {"command", "group", "fixture", "singledispatch", "singledispatchmethod"}


def signatures(
    package: Package, symbol: Symbol, owner: Symbol | None = None, unbound: bool = False
) -> list[CallSignature]:
    """The overloads of `symbol`. `owner` is the class that a method was reached through."""
    return _SignatureReader(package, owner, hops=0).of(symbol, unbound)


@dataclass(frozen=True)
class _SignatureReader:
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
            generated = generated_constructor(self.package, cls)
            bases = self.package.lineage(cls)
            has_init = any("__init__" in base.members for base in bases)
            if generated and not (has_init and foreign.inherits(bases, "BaseModel")):
                return [generated]
            if foreign.may_construct(cls):
                return [ANYTHING]
        return [CallSignature()]

    def _read(self, node: model.FunctionNode, symbol: Symbol, unbound: bool) -> CallSignature:
        decorators = set(map(last_name, node.decorator_list))
        if decorators & _REPLACING_DECORATORS:
            return ANYTHING
        is_method = symbol.path != f"{symbol.module}.{symbol.name}"
        bound = "classmethod" in decorators or not (unbound or "staticmethod" in decorators)
        skipped = is_method and bound and bool(node.args.posonlyargs or node.args.args)
        parameters = self._parameters(node.args, symbol.module)[skipped:]
        own = CallSignature(parameters, bool(node.args.vararg), raises=_raised(node))
        if node.args.kwarg is None:
            return own
        # Other keywords are refused only if all go to one callee that refuses them.
        rest = node.args.kwarg.arg
        calls = () if _is_rewritten(node, rest) else syntax.calls(node)
        passing = [c for c in calls for k in c.keywords if not k.arg and is_name(k.value, rest)]
        targets = self._targets(passing[0], symbol) if len(passing) == 1 else []
        target = targets[0] if len(targets) == 1 else ANYTHING
        passed = _left_open(target, passing[0]) if passing else []
        merged = {p.name: p for p in [*passed, *_taken_by_name(node, rest)]}
        added = (replace(p, positional=False) for name, p in merged.items() if not own.named(name))
        return replace(own, parameters=(*parameters, *added), other_keywords=target.other_keywords)

    def _parameters(self, args: ast.arguments, module: str) -> tuple[Parameter, ...]:
        ordered = [*args.posonlyargs, *args.args]
        defaults = [*[None] * (len(ordered) - len(args.defaults)), *args.defaults]
        found = []
        for arg, node in zip(ordered + args.kwonlyargs, defaults + args.kw_defaults, strict=True):
            default = evaluate(self.package, node, module) if node else REQUIRED
            ways = arg in ordered, arg not in args.posonlyargs
            found.append(Parameter(arg.arg, default, *ways, (), arg.annotation, module))
        return tuple(found)

    def _targets(self, call: ast.Call, symbol: Symbol) -> list[CallSignature]:
        deeper, owner = replace(self, hops=self.hops + 1), self.owner
        match call.func:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr="__init__") if owner:
                return deeper._inherited_constructor(owner, symbol)
            case ast.Name(id="cls") if owner:
                return deeper.of(owner)
        target = self.package.resolve(call.func, symbol.module)
        if owner and symbol.name == "__init__":  # `LLM` picks the class at run time
            target = llm.arguments_class(self.package, owner, symbol.module) or target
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


def _raised(node: model.FunctionNode) -> str | None:
    body = node.body[1:] if ast.get_docstring(node) else node.body
    error = last_name(body[0].exc) if body and isinstance(body[0], ast.Raise) else None
    return None if error == "NotImplementedError" else error


def _left_open(target: CallSignature, call: ast.Call) -> list[Parameter]:
    """The parameters of `target` that `call` leaves to its caller's keywords."""
    count = sum(not isinstance(arg, ast.Starred) for arg in call.args)
    filled = {p.name for p in [p for p in target.parameters if p.positional][:count]}
    filled.update(syntax.keywords(call))
    unsure = count < len(call.args) or sum(keyword.arg is None for keyword in call.keywords) > 1
    left = [p for p in target.parameters if p.keyword and p.name not in filled]
    return [_optional(p.name) if unsure and p.default is REQUIRED else p for p in left]


def _taken_by_name(node: model.FunctionNode, rest: str) -> list[Parameter]:
    names = []
    for child in ast.walk(node):
        match child:
            case (
                ast.Call(
                    func=ast.Attribute(value=source, attr="pop" | "get" | "setdefault"),
                    args=[ast.Constant(value=str(name)), *_],
                )
                | ast.Subscript(value=source, slice=ast.Constant(value=str(name)))
            ) if is_name(source, rest):
                names.append(name)
            case ast.comprehension(
                iter=ast.Call(func=ast.Attribute(value=source, attr="items")),
                ifs=[ast.Compare(ops=[ast.In()], comparators=[ast.Name(id=listed)])],
            ) if is_name(source, rest):
                names += _listed_strings(node, listed)
    return list(map(_optional, names))


def _listed_strings(node: model.FunctionNode, variable: str) -> list[str]:
    assignments = (s for s in syntax.statements(node.body) if isinstance(s, ast.Assign))
    values = (s.value for s in assignments if is_name(s.targets[0], variable))
    constants = (syntax.constant(child) for value in values for child in ast.walk(value))
    return [name for name in constants if isinstance(name, str)]


def _is_rewritten(node: model.FunctionNode, rest: str) -> bool:
    nodes = list(ast.walk(node))
    stored = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store))
    updated = (n.value for n in nodes if isinstance(n, ast.Attribute) and n.attr == "update")
    return any(is_name(child, rest) for child in (*stored, *updated))


def _optional(name: str) -> Parameter:
    return Parameter(name, model.Computed("..."))
