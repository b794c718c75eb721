"""Stepping through statements, down every branch."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from trtllm_gate.preflight.api.model import FunctionNode
from trtllm_gate.preflight.scan.python import guards
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.bindings import Bindings
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Values, merged
from trtllm_gate.preflight.scan.uses import ALL_ERRORS, Condition, Context, NameUse, Ref
from trtllm_gate.preflight.syntax import last_name

Variables = dict[str, Values]


class Statements(Bindings):
    def run(self, body: Sequence[ast.AST]) -> None:
        context = self.context
        for node in body:
            self._step(node)
        self.context = context

    def _step(self, node: ast.AST) -> None:
        match node:
            case ast.Expr(value=ast.Constant()):
                pass
            case ast.Import():
                self.import_modules(node)
            case ast.ImportFrom():
                self.import_names(node)
            case ast.Assign(targets=targets, value=value):
                found = self.evaluate(value)
                for target in targets:
                    self.bind(target, found)
            case ast.AnnAssign(target=target, annotation=annotation, value=value):
                self.bind(target, self.annotated(self.evaluate(value) if value else (), annotation))
            case ast.AugAssign():
                self.augment(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.scope.variables[node.name] = (self.define_function(node),)
            case ast.ClassDef():
                self.scope.variables[node.name] = (self._define_class(node),)
            case ast.Return(value=ast.expr() as value):
                self.returned = merged(self.returned, self.evaluate(value))
            case _:
                self._control_flow(node)

    def _control_flow(self, node: ast.AST) -> None:
        match node:
            case ast.If():
                self._if_statement(node)
            case ast.Try():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.For() | ast.AsyncFor():
                self.bind(node.target, self.item_of(self.evaluate(node.iter)))
                self._join(dict(self.scope.variables), self._taken(node.body + node.orelse))
            case ast.Delete(targets=[ast.Subscript(value=owner, slice=index)]):
                self.forget(self.evaluate(owner), v.only_text(self.evaluate(index)))
            case ast.match_case(body=body):
                self._join(dict(self.scope.variables), self._taken(body))
            case ast.expr():
                self.evaluate(node)
            case _:
                self.run(list(ast.iter_child_nodes(node)))

    def _taken(self, body: list[ast.stmt], context: Context | None = None) -> Variables:
        """The variables after one branch. The scope is left as it was before."""
        before = dict(self.scope.variables)
        with self.branch(context or self.context):
            self.run(body)
        after, self.scope.variables = self.scope.variables, before
        return after

    def _join(self, first: Variables, second: Variables) -> None:
        both = {name for name in first.keys() & second.keys() if first[name] is not second[name]}
        self.scope.variables = first | second | {n: merged(first[n], second[n]) for n in both}

    def _if_statement(self, node: ast.If) -> None:
        is_typing = last_name(node.test) == "TYPE_CHECKING"
        test = PROBE if is_typing else self.evaluate(node.test)
        yes, no = self.where(test, True), self.context if is_typing else self.where(test, False)
        taken, skipped = self._taken(node.body, yes), self._taken(node.orelse, no)
        if guards.leaves(node.body):
            self._go_on(taken | skipped, no, node.body)
        elif guards.leaves(node.orelse):
            self._go_on(skipped | taken, yes, node.orelse)
        else:
            self._join(taken, skipped)

    def _go_on(self, variables: Variables, context: Context, left: list[ast.stmt]) -> None:
        """A check that only stops the program does not make what follows any safer."""
        self.scope.variables = variables
        self.context = self.context if guards.gives_up(left) else context

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        context = self.context
        for item in node.items:
            found = self.evaluate(item.context_expr)
            self.context = self.handling(guards.suppressed(item.context_expr))
            if item.optional_vars:
                self.bind(item.optional_vars, found)
        self.run(node.body)
        self.context = context

    def _try(self, node: ast.Try) -> None:
        errors, count = guards.survived(node), len(self.shared.uses)
        tried = self._taken(node.body + node.orelse, self.handling(errors))
        names = tuple(use.ref for use in self.shared.uses[count:] if isinstance(use, NameUse))
        is_lookup = bool(errors and names) and "TypeError" not in errors
        fallback = self.handling(ALL_ERRORS) if errors and names else self.context
        context = self.provided(Condition(names, present=False)) if is_lookup else fallback
        for handler in node.handlers:
            handled = self._taken(handler.body, context)
            changed = {k: x for k, x in handled.items() if x is not self.scope.variables.get(k)}
            if not guards.leaves(handler.body):
                tried |= {k: _either(tried.get(k, ()), x, is_lookup) for k, x in changed.items()}
        self.scope.variables = tried
        self.run(node.finalbody)

    def _define_class(self, node: ast.ClassDef) -> v.Class:
        bases = merged(*map(self.evaluate, node.bases))
        kept = tuple(base for base in bases if isinstance(base, Ref | v.Class))
        has_fields = any(isinstance(statement, ast.AnnAssign) for statement in node.body)
        is_method = [isinstance(statement, FunctionNode) for statement in node.body]
        outer, self.scope = self.scope, replace(self.scope, variables={}, outer=self.scope)
        self.run(
            [statement for statement, skip in zip(node.body, is_method, strict=True) if not skip]
        )
        cls, self.scope = v.Class(kept, self.scope.variables), outer
        for method in (statement for statement in node.body if isinstance(statement, FunctionNode)):
            cls.attributes.setdefault(method.name, (self.define_function(method, cls),))
        cls.generated = has_fields and "__init__" not in cls.attributes
        return cls


def _either(tried: Values, handled: Values, is_lookup: bool) -> Values:
    """After `try: import A` and `except ImportError: import B`, a name is A, or else B."""
    match tried, handled:
        case (Ref(fallback=None) as first,), (Ref() as second,) if is_lookup:
            return (replace(first, fallback=second),)
        case (Ref() as first,), () | (v.Foreign(name=""),) if is_lookup:
            return (first, v.Probe(first))
    return merged(tried, handled, PROBE if is_lookup and tried == UNKNOWN else ())
