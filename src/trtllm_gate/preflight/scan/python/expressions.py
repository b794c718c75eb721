"""Evaluating expressions other than calls."""

import ast
import builtins
from dataclasses import replace
from functools import reduce

from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.containers import Containers
from trtllm_gate.preflight.scan.python.members import Members
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Values, merged
from trtllm_gate.preflight.scan.uses import Ref


class Expressions(Containers, Members):
    def evaluate(self, node: ast.expr) -> Values:
        match node:
            case ast.Name():
                return self._variable(node)
            case ast.Attribute(value=owner, attr=name):
                return self.attribute(self.evaluate(owner), name, node.end_lineno or node.lineno)
            case ast.Call():
                return self.call(node)
            case ast.Constant():
                return self.literal(node)
            case ast.JoinedStr(values=parts):
                return self.formatted(node, parts)
            case ast.FormattedValue(value=inner) | ast.Await(value=inner):
                return self.evaluate(inner)
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                return self.new_list(self.spread(elements), node.lineno)
            case ast.Dict(keys=keys, values=entries):
                return (self.new_dict(keys, entries),)
            case ast.Subscript(value=owner, slice=index):
                return self.subscript(self.evaluate(owner), index)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self.added(self.evaluate(left), self.evaluate(right), node.lineno)
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                self.evaluate(right)
                return self.filled(self.evaluate(left), r"%(\(\w+\))?[\d.]*[sdrf]", node.lineno)
        return self._control(node)

    def _control(self, node: ast.expr) -> Values:
        match node:
            case ast.IfExp(test=test, body=body, orelse=other):
                tested = self.evaluate(test)
                return merged(self._if(tested, True, body), self._if(tested, False, other))
            case ast.BoolOp(op=operator, values=[first, *rest]):
                found = self.evaluate(first)
                for operand in rest:
                    found = merged(found, self._if(found, isinstance(operator, ast.And), operand))
                return found
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _negated(self.evaluate(operand))
            case ast.NamedExpr(target=target, value=value):
                self.bind(target, found := self.evaluate(value))
                return found
            case (
                ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp() | ast.Lambda()
            ):
                return self._in_own_scope(node)
            case ast.Yield(value=ast.expr() as value):
                self.returned = merged(self.returned, self.evaluate(value))
                return UNKNOWN
        inner = [self.evaluate(n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        return PROBE if any(map(v.is_probe, inner)) else UNKNOWN

    def _if(self, test: Values, outcome: bool, node: ast.expr) -> Values:
        with self.branch(self.where(test, outcome)):
            return self.evaluate(node)

    def _in_own_scope(self, node: ast.expr) -> Values:
        outer, self.scope = self.scope, replace(self.scope, variables={}, outer=self.scope)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.arguments):
                names = (arg.arg for arg in ast.walk(child) if isinstance(arg, ast.arg))
                self.scope.variables.update(dict.fromkeys(names, UNKNOWN))
            elif isinstance(child, ast.comprehension):
                self.bind(child.target, self.item_of(self.evaluate(child.iter)))
                for test in child.ifs:
                    self.evaluate(test)
        inner = [self.evaluate(n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        self.scope = outer
        is_list = isinstance(node, ast.ListComp | ast.GeneratorExp) and v.refs(inner[0])
        return (v.Items(inner),) if is_list else UNKNOWN

    def _variable(self, node: ast.Name) -> Values:
        found = self.scope.get(node.id)
        if found is not None:
            return found
        if node.id in vars(builtins) or not self.scope.star_imports:
            return (v.Foreign(f"builtins.{node.id}"),)
        first, *others = (Ref(node.id, Ref(module)) for module in self.scope.star_imports)
        ref = reduce(lambda chain, other: replace(other, fallback=chain), others, first)
        return self.use_name(ref, node.lineno, certain=False)


def _negated(values: Values) -> Values:
    match values:
        case (v.Probe() as probe,):
            return (replace(probe, present=not probe.present),)
    return PROBE if v.is_probe(values) else UNKNOWN
