"""Running a module or one of the user's functions."""

import ast
from dataclasses import replace

from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.statements import Statements
from trtllm_gate.preflight.scan.python.values import UNKNOWN, Values, merged
from trtllm_gate.preflight.scan.uses import Ref
from trtllm_gate.preflight.syntax import last_name

_MAX_DEPTH = 8
_MAX_RUNS = 100  # of one function, with different arguments


class Reader(Statements):
    def invoke(self, function: v.Function, given: dict[str, Values]) -> Values:
        """A function is read again only for arguments that could change what it uses."""
        node, relevant = function.node, {n: x for n, x in given.items() if any(map(_matters, x))}
        key = (tuple((name, _summary(x)) for name, x in relevant.items()), self.context)
        results = self.shared.results.get(node, {})
        if key in results:
            return results[key]
        if self.depth >= _MAX_DEPTH or len(results) >= _MAX_RUNS:
            self._note_unfollowed(function, relevant)
            return UNKNOWN
        results = self.shared.results.setdefault(node, results)
        results[key] = UNKNOWN  # for recursive calls
        scope = replace(function.scope, variables={}, outer=function.scope)
        frame = Reader(self.shared, scope, self.context, function.owner, self.depth + 1)
        results[key] = frame._run_function(function, relevant)
        return results[key]

    def _note_unfollowed(self, function: v.Function, relevant: dict[str, Values]) -> None:
        if relevant:
            at = Reader(self.shared, function.scope)
            at.note(function.node.lineno, function.node.name, "not every call of it was followed")

    def _run_function(self, function: v.Function, given: dict[str, Values]) -> Values:
        node = function.node
        parameters = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
        for arg in (*parameters, *filter(None, (node.args.vararg, node.args.kwarg))):
            passed = given.get(arg.arg) or self._fixture(function, arg)
            annotation = arg.annotation if arg in parameters else None
            self.scope.variables[arg.arg] = self.annotated(passed, annotation) or UNKNOWN
        if function.owner and function.takes_self:
            self.scope.variables[parameters[0].arg] = (function.owner,)
        self.run(node.body)
        return self.annotated(self.returned, node.returns) or UNKNOWN

    def _fixture(self, function: v.Function, arg: ast.arg) -> Values:
        node = function.node
        if not (node.name.startswith("test") or "fixture" in map(last_name, node.decorator_list)):
            return UNKNOWN
        named = self.shared.fixtures.get(arg.arg, [])
        found = [f for f in named if f.scope.start == function.scope.start] or named
        reader = Reader(self.shared, self.scope, depth=self.depth)
        return merged(reader.invoke(found[0], {})) if len(found) == 1 else UNKNOWN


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
