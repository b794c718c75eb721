"""The keywords that a function accepts through `**kwargs`, by what its body does with them."""

import ast
from collections.abc import Callable
from dataclasses import replace

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.model import (
    ANYTHING,
    REQUIRED,
    CallSignature,
    Computed,
    FunctionNode,
    Parameter,
)
from trtllm_gate.preflight.syntax import is_name


def with_forwarded(
    own: CallSignature, node: FunctionNode, overloads_of: Callable[[ast.Call], list[CallSignature]]
) -> CallSignature:
    """Other keywords are refused only if all go to one callee that refuses them."""
    if node.args.kwarg is None:
        return own
    rest = node.args.kwarg.arg
    calls = () if _is_rewritten(node, rest) else syntax.calls(node)
    passing = [call for call in calls if _passes(call, rest)]
    targets = overloads_of(passing[0]) if len(passing) == 1 else []
    target = targets[0] if len(targets) == 1 else ANYTHING
    passed = _left_open(target, passing[0]) if passing else []
    merged = {parameter.name: parameter for parameter in [*passed, *_taken_by_name(node, rest)]}
    added = (replace(p, positional=False) for name, p in merged.items() if not own.named(name))
    return replace(own, parameters=(*own.parameters, *added), other_keywords=target.other_keywords)


def _passes(call: ast.Call, rest: str) -> bool:
    return any(keyword.arg is None and is_name(keyword.value, rest) for keyword in call.keywords)


def _left_open(target: CallSignature, call: ast.Call) -> list[Parameter]:
    """The parameters of `target` that `call` leaves to its caller's keywords."""
    count = sum(not isinstance(arg, ast.Starred) for arg in call.args)
    filled = {p.name for p in [p for p in target.parameters if p.positional][:count]}
    filled.update(syntax.keywords(call))
    unsure = count < len(call.args) or sum(keyword.arg is None for keyword in call.keywords) > 1
    left = [p for p in target.parameters if p.keyword and p.name not in filled]
    return [_optional(p.name) if unsure and p.default is REQUIRED else p for p in left]


def _taken_by_name(node: FunctionNode, rest: str) -> list[Parameter]:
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


def _listed_strings(node: FunctionNode, variable: str) -> list[str]:
    assignments = (s for s in syntax.statements(node.body) if isinstance(s, ast.Assign))
    values = (s.value for s in assignments if is_name(s.targets[0], variable))
    constants = (syntax.constant(child) for value in values for child in ast.walk(value))
    return [name for name in constants if isinstance(name, str)]


def _is_rewritten(node: FunctionNode, rest: str) -> bool:
    for child in ast.walk(node):
        match child:
            case (
                ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id=name), attr="update")
            ) if name == rest:
                return True
    return False


def _optional(name: str) -> Parameter:
    return Parameter(name, Computed("..."))
