"""Stepping through statements, down every branch."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from trtllm_gate.preflight.api.model import FunctionNode
from trtllm_gate.preflight.scan.python import guards, library, objects
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.expressions import annotated, bind, evaluate
from trtllm_gate.preflight.scan.python.frame import Frame
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Values, merged
from trtllm_gate.preflight.scan.uses import ALL_ERRORS, Condition, Context, NameUse, Ref
from trtllm_gate.preflight.syntax import last_name
from trtllm_gate.util.release_files import PACKAGE

Variables = dict[str, Values]


def run(frame: Frame, body: Sequence[ast.AST]) -> None:
    context = frame.context
    for node in body:
        _step(frame, node)
    frame.context = context


def _step(frame: Frame, node: ast.AST) -> None:
    match node:
        case ast.Expr(value=ast.Constant()):
            pass
        case ast.Import():
            _import_modules(frame, node)
        case ast.ImportFrom():
            _import_names(frame, node)
        case ast.Assign(targets=targets, value=value):
            found = evaluate(frame, value)
            for target in targets:
                bind(frame, target, found)
        case ast.AnnAssign(target=target, annotation=annotation, value=value):
            found = evaluate(frame, value) if value else ()
            bind(frame, target, annotated(frame, found, annotation))
        case ast.AugAssign():
            _augment(frame, node)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            frame.scope.variables[node.name] = (_define_function(frame, node),)
        case ast.ClassDef():
            frame.scope.variables[node.name] = (_define_class(frame, node),)
        case ast.Return(value=ast.expr() as value):
            frame.returned = merged(frame.returned, evaluate(frame, value))
        case _:
            _control_flow(frame, node)


def _control_flow(frame: Frame, node: ast.AST) -> None:
    match node:
        case ast.If():
            _if_statement(frame, node)
        case ast.Try():
            _try(frame, node)
        case ast.With() | ast.AsyncWith():
            _with(frame, node)
        case ast.For() | ast.AsyncFor():
            bind(frame, node.target, objects.item_of(evaluate(frame, node.iter)))
            _join(frame, dict(frame.scope.variables), _taken(frame, node.body + node.orelse))
        case ast.Delete(targets=[ast.Subscript(value=owner, slice=index)]):
            library.forget(frame, evaluate(frame, owner), v.only_text(evaluate(frame, index)))
        case ast.match_case(body=body):
            _join(frame, dict(frame.scope.variables), _taken(frame, body))
        case ast.expr():
            evaluate(frame, node)
        case _:
            run(frame, list(ast.iter_child_nodes(node)))


def _taken(frame: Frame, body: list[ast.stmt], context: Context | None = None) -> Variables:
    """The variables after one branch. The scope is left as it was before."""
    before = dict(frame.scope.variables)
    with frame.branch(context or frame.context):
        run(frame, body)
    after, frame.scope.variables = frame.scope.variables, before
    return after


def _join(frame: Frame, first: Variables, second: Variables) -> None:
    both = {name for name in first.keys() & second.keys() if first[name] is not second[name]}
    frame.scope.variables = first | second | {n: merged(first[n], second[n]) for n in both}


def _if_statement(frame: Frame, node: ast.If) -> None:
    is_typing = last_name(node.test) == "TYPE_CHECKING"
    test = PROBE if is_typing else evaluate(frame, node.test)
    yes, no = frame.where(test, True), frame.context if is_typing else frame.where(test, False)
    taken, skipped = _taken(frame, node.body, yes), _taken(frame, node.orelse, no)
    if guards.leaves(node.body):
        frame.scope.variables, left, context = taken | skipped, node.body, no
    elif guards.leaves(node.orelse):
        frame.scope.variables, left, context = skipped | taken, node.orelse, yes
    else:
        _join(frame, taken, skipped)
        return
    if not guards.gives_up(left):  # a check that only stops the program makes nothing safer
        frame.context = context


def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> None:
    context = frame.context
    for item in node.items:
        found = evaluate(frame, item.context_expr)
        frame.context = frame.handling(guards.suppressed(item.context_expr))
        if item.optional_vars:
            bind(frame, item.optional_vars, found)
    run(frame, node.body)
    frame.context = context


def _try(frame: Frame, node: ast.Try) -> None:
    errors, count = guards.survived(node), len(frame.shared.uses)
    tried = _taken(frame, node.body + node.orelse, frame.handling(errors))
    names = tuple(use.ref for use in frame.shared.uses[count:] if isinstance(use, NameUse))
    is_lookup = bool(errors and names) and "TypeError" not in errors
    fallback = frame.handling(ALL_ERRORS) if errors and names else frame.context
    context = frame.provided(Condition(names, present=False)) if is_lookup else fallback
    for handler in node.handlers:
        handled = _taken(frame, handler.body, context)
        changed = {k: x for k, x in handled.items() if x is not frame.scope.variables.get(k)}
        if not guards.leaves(handler.body):
            tried |= {k: _either(tried.get(k, ()), x, is_lookup) for k, x in changed.items()}
    frame.scope.variables = tried
    run(frame, node.finalbody)


def _augment(frame: Frame, node: ast.AugAssign) -> None:
    old, new = evaluate(frame, node.target), evaluate(frame, node.value)
    lists = [value for value in old if isinstance(value, v.Items)]
    dicts = [value for value in old if isinstance(value, v.Entries)]
    for items in lists:
        objects.extend(frame, items, new)
    for entries in dicts:
        objects.update(entries, new, certain=not frame.conditional)
    if not lists and not dicts:
        is_sum = isinstance(node.op, ast.Add)
        bind(frame, node.target, objects.added(frame, old, new, node.lineno) if is_sum else UNKNOWN)


def _define_function(frame: Frame, node: FunctionNode, owner: v.Class | None = None) -> v.Function:
    for expression in (*node.decorator_list, *node.args.defaults, *node.args.kw_defaults):
        if expression:
            evaluate(frame, expression)
    function = v.Function(node, frame.scope, owner)
    frame.shared.defined.setdefault(node, (function, frame.context))
    if "fixture" in function.decorators:
        frame.shared.fixtures.setdefault(node.name, []).append(function)
    return function


def _define_class(frame: Frame, node: ast.ClassDef) -> v.Class:
    bases = merged(*(evaluate(frame, base) for base in node.bases))
    kept = tuple(base for base in bases if isinstance(base, Ref | v.Class))
    has_fields = any(isinstance(statement, ast.AnnAssign) for statement in node.body)
    outer, frame.scope = frame.scope, replace(frame.scope, variables={}, outer=frame.scope)
    run(frame, [statement for statement in node.body if not isinstance(statement, FunctionNode)])
    cls, frame.scope = v.Class(kept, frame.scope.variables), outer
    for method in (statement for statement in node.body if isinstance(statement, FunctionNode)):
        cls.attributes.setdefault(method.name, (_define_function(frame, method, cls),))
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


def _import_modules(frame: Frame, node: ast.Import) -> None:
    for alias in node.names:
        top, (parent, _, last) = alias.name.partition(".")[0], alias.name.rpartition(".")
        if top != PACKAGE:
            found = _other_module(frame, alias.name if alias.asname else top)
        else:
            frame.use_name(Ref(alias.name), alias.lineno, imported=True)
            found = (Ref(last, Ref(parent)) if alias.asname and parent else Ref(top),)
        frame.scope.variables[alias.asname or top] = found


def _import_names(frame: Frame, node: ast.ImportFrom) -> None:
    module = "." * node.level + (node.module or "")
    is_ours = module.partition(".")[0] == PACKAGE
    if is_ours:
        frame.use_name(Ref(module), node.lineno, imported=True)
    for alias in node.names:
        if alias.name == "*" and is_ours:
            frame.scope.star_imports.append(module)
        elif alias.name == "*":
            other = frame.shared.find_module(frame.scope.start.file, module)
            frame.scope.variables.update(other.variables if other else {})
        elif is_ours:
            found = frame.use_name(Ref(alias.name, Ref(module)), alias.lineno, imported=True)
            frame.scope.variables[alias.asname or alias.name] = found
        else:
            frame.scope.lazy_annotations |= (module, alias.name) == ("__future__", "annotations")
            frame.scope.variables[alias.asname or alias.name] = _other_name(frame, module, alias)


def _other_module(frame: Frame, name: str) -> Values:
    return (frame.shared.find_module(frame.scope.start.file, name) or v.Foreign(name),)


def _other_name(frame: Frame, module: str, alias: ast.alias) -> Values:
    other = frame.shared.find_module(frame.scope.start.file, module)
    if other and alias.name in other.variables:
        return other.variables[alias.name]
    return _other_module(frame, f"{module}{'' if module.endswith('.') else '.'}{alias.name}")
