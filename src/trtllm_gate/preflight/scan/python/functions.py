"""Running one of the user's functions."""

import ast
from dataclasses import replace

from trtllm_gate.preflight.scan.python import statements
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.expressions import annotated
from trtllm_gate.preflight.scan.python.frame import Frame
from trtllm_gate.preflight.scan.python.values import UNKNOWN, Values, merged
from trtllm_gate.preflight.scan.uses import Ref

_MAX_DEPTH = 8
_MAX_RUNS = 100  # of one function, with different arguments


def invoke(frame: Frame, function: v.Function, given: dict[str, Values]) -> Values:
    """A function is read again only for arguments that could change what it uses."""
    node, relevant = function.node, {n: x for n, x in given.items() if any(map(_matters, x))}
    key = (tuple((name, _summary(x)) for name, x in relevant.items()), frame.context)
    results = frame.shared.results.get(node, {})
    if key in results:
        return results[key]
    if frame.depth >= _MAX_DEPTH or len(results) >= _MAX_RUNS:
        if relevant:
            home = Frame(frame.shared, function.scope)
            home.note(node.lineno, node.name, "not every call of it was followed")
        return UNKNOWN
    results = frame.shared.results.setdefault(node, results)
    results[key] = UNKNOWN  # for recursive calls
    scope = replace(function.scope, variables={}, outer=function.scope)
    inner = Frame(frame.shared, scope, frame.context, function.owner, frame.depth + 1)
    results[key] = _run_function(inner, function, relevant)
    return results[key]


def _run_function(frame: Frame, function: v.Function, given: dict[str, Values]) -> Values:
    node = function.node
    parameters = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
    for arg in (*parameters, *filter(None, (node.args.vararg, node.args.kwarg))):
        passed = given.get(arg.arg) or _fixture(frame, function, arg)
        annotation = arg.annotation if arg in parameters else None
        frame.scope.variables[arg.arg] = annotated(frame, passed, annotation) or UNKNOWN
    if function.owner and function.takes_self:
        frame.scope.variables[parameters[0].arg] = (function.owner,)
    statements.run(frame, node.body)
    return annotated(frame, frame.returned, node.returns) or UNKNOWN


def _fixture(frame: Frame, function: v.Function, arg: ast.arg) -> Values:
    if not (function.node.name.startswith("test") or "fixture" in function.decorators):
        return UNKNOWN
    named = frame.shared.fixtures.get(arg.arg, [])
    found = [f for f in named if f.scope.start == function.scope.start] or named
    unguarded = Frame(frame.shared, frame.scope, depth=frame.depth)
    return merged(unguarded.invoke(found[0], {})) if len(found) == 1 else UNKNOWN


def _matters(value: v.Value) -> bool:
    match value:
        case v.Text(value=text):
            return "--" in text or "trtllm" in text
        case v.Items(elements=elements):
            return any(isinstance(x, Ref | v.Text) and _matters(x) for e in elements for x in e)
    return not isinstance(value, v.Foreign)


def _summary(values: Values) -> tuple[object, ...]:
    """Dicts with the same keys, from the same lines, are the same argument."""
    return tuple(
        (x.open, *(keyword for keyword, _ in x.entries.values())) if isinstance(x, v.Entries) else x
        for x in values
    )
