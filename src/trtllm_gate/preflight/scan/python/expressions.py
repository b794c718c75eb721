"""Evaluating expressions, the targets of assignments, and annotations."""

import ast
import builtins
from dataclasses import replace
from functools import reduce

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.scan.python import calls, objects
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.frame import Frame
from trtllm_gate.preflight.scan.python.library import Arguments
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Values, merged
from trtllm_gate.preflight.scan.uses import ALL_ERRORS, CALLED, Ref
from trtllm_gate.preflight.syntax import last_name

_CONTAINERS = {"list", "sequence", "iterable", "iterator", "set"}
_PERCENT_FIELD = r"%(\(\w+\))?[\d.]*[sdrf]"


def evaluate(frame: Frame, node: ast.expr) -> Values:
    match node:
        case ast.Name():
            return _variable(frame, node)
        case ast.Attribute(value=owner, attr=name):
            line = node.end_lineno or node.lineno
            return objects.attribute(frame, evaluate(frame, owner), name, line)
        case ast.Call(func=ast.Name(id="super")):
            return (v.Super(frame.owner),) if frame.owner else UNKNOWN
        case ast.Call(func=ast.Attribute(value=owner, attr=name)):
            return calls.call_method(frame, evaluate(frame, owner), name, _arguments(frame, node))
        case ast.Call(func=callee):
            callees = evaluate(frame, callee)
            return calls.call_each(frame, callees, last_name(node), _arguments(frame, node))
        case ast.Constant():
            return objects.literal(frame, node)
        case ast.JoinedStr(values=parts):
            start = (v.Text("", objects.origins(frame, node, "-")),)
            return objects.joined(frame, [start, *(evaluate(frame, p) for p in parts)], node.lineno)
        case ast.FormattedValue(value=inner) | ast.Await(value=inner):
            return evaluate(frame, inner)
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            return objects.new_list(frame, _spread(frame, elements), node.lineno)
        case ast.Dict(keys=keys, values=entries):
            return (_new_dict(frame, keys, entries),)
        case ast.Subscript(value=owner, slice=index):
            return _subscript(frame, evaluate(frame, owner), index)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return objects.added(frame, evaluate(frame, left), evaluate(frame, right), node.lineno)
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            evaluate(frame, right)
            return objects.filled(frame, evaluate(frame, left), _PERCENT_FIELD, node.lineno)
    return _control(frame, node)


def _control(frame: Frame, node: ast.expr) -> Values:
    match node:
        case ast.IfExp(test=test, body=body, orelse=other):
            tested = evaluate(frame, test)
            return merged(_if(frame, tested, True, body), _if(frame, tested, False, other))
        case ast.BoolOp(op=operator, values=[first, *rest]):
            found = evaluate(frame, first)
            for operand in rest:
                found = merged(found, _if(frame, found, isinstance(operator, ast.And), operand))
            return found
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _negated(evaluate(frame, operand))
        case ast.NamedExpr(target=target, value=value):
            bind(frame, target, found := evaluate(frame, value))
            return found
        case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp() | ast.Lambda():
            return _in_own_scope(frame, node)
        case ast.Yield(value=ast.expr() as value):
            frame.returned = merged(frame.returned, evaluate(frame, value))
            return UNKNOWN
    inner = [evaluate(frame, n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
    return PROBE if any(map(v.is_probe, inner)) else UNKNOWN


def _if(frame: Frame, test: Values, outcome: bool, node: ast.expr) -> Values:
    with frame.branch(frame.where(test, outcome)):
        return evaluate(frame, node)


def _in_own_scope(frame: Frame, node: ast.expr) -> Values:
    outer, frame.scope = frame.scope, replace(frame.scope, variables={}, outer=frame.scope)
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.arguments):
            names = (arg.arg for arg in ast.walk(child) if isinstance(arg, ast.arg))
            frame.scope.variables.update(dict.fromkeys(names, UNKNOWN))
        elif isinstance(child, ast.comprehension):
            bind(frame, child.target, objects.item_of(evaluate(frame, child.iter)))
            for test in child.ifs:
                evaluate(frame, test)
    inner = [evaluate(frame, n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
    frame.scope = outer
    is_list = isinstance(node, ast.ListComp | ast.GeneratorExp) and v.refs(inner[0])
    return (v.Items(inner),) if is_list else UNKNOWN


def _variable(frame: Frame, node: ast.Name) -> Values:
    found = frame.scope.get(node.id)
    if found is not None:
        return found
    if node.id in vars(builtins) or not frame.scope.star_imports:
        return (v.Foreign(f"builtins.{node.id}"),)
    first, *others = (Ref(node.id, Ref(module)) for module in frame.scope.star_imports)
    ref = reduce(lambda chain, other: replace(other, fallback=chain), others, first)
    return frame.use_name(ref, node.lineno, certain=False)


def _arguments(frame: Frame, node: ast.Call) -> Arguments:
    plain = next((n for n, a in enumerate(node.args) if isinstance(a, ast.Starred)), None)
    positional, keywords = [evaluate(frame, arg) for arg in node.args][:plain], v.Entries()
    for keyword in node.keywords:
        values = evaluate(frame, keyword.value)
        if keyword.arg:
            objects.put(frame, keywords, keyword.arg, values, keyword.lineno)
        else:
            objects.update(keywords, values)
    line = node.func.end_lineno or node.lineno
    model = node.args[0] if node.args else syntax.keywords(node).get("model")
    return Arguments(line, positional, keywords, plain is not None, model)


def bind(frame: Frame, target: ast.expr, values: Values) -> None:
    match target:
        case ast.Name(id=name):
            frame.scope.variables[name] = values
        case ast.Attribute(value=owner, attr=name):
            objects.set_attribute(frame, evaluate(frame, owner), name, values, target.lineno)
        case ast.Subscript(value=owner, slice=index):
            key = v.only_text(evaluate(frame, index))
            for entries in (x for x in evaluate(frame, owner) if isinstance(x, v.Entries)):
                objects.put(frame, entries, key, values, target.lineno, not frame.conditional)
        case ast.Tuple(elts=targets) | ast.List(elts=targets):
            for each, found in zip(targets, _unpacked(values, len(targets)), strict=True):
                bind(frame, each, found)
        case ast.Starred(value=inner):
            bind(frame, inner, UNKNOWN)


def _spread(frame: Frame, nodes: list[ast.expr]) -> list[Values]:
    found: list[Values] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            found += objects.elements(frame, evaluate(frame, node.value))
        else:
            found.append(evaluate(frame, node))
    return found


def _new_dict(frame: Frame, keys: list[ast.expr | None], nodes: list[ast.expr]) -> v.Entries:
    entries = v.Entries()
    for key, node in zip(keys, nodes, strict=True):
        if key is None:
            objects.update(entries, evaluate(frame, node))
        else:
            name = v.only_text(evaluate(frame, key))
            objects.put(frame, entries, name, evaluate(frame, node), key.lineno)
    return entries


def _subscript(frame: Frame, owners: Values, index: ast.expr) -> Values:
    key = v.only_text(evaluate(frame, index))
    match owners:
        case (v.Entries(entries=entries),) if key in entries:
            return entries[key][1]
    return owners if isinstance(index, ast.Slice) and v.refs(owners) else objects.item_of(owners)


def annotated(frame: Frame, values: Values, annotation: ast.expr | None) -> Values:
    """What we traced, or else what the annotation says."""
    declared = _declared(frame, annotation)
    vague = (isinstance(x, v.Foreign) or getattr(x, "elements", None) == [] for x in values)
    is_traced = values and not any(vague)
    return values if is_traced or not declared else declared


def _declared(frame: Frame, annotation: ast.expr | None) -> Values:
    """The objects that an annotation stands for, if it names a class that we follow."""
    match annotation:
        case ast.Constant(value=str(name)) if all(map(str.isidentifier, name.split("."))):
            first, *rest = name.split(".")
            roots = v.refs(frame.scope.get(first) or ())
            quoted = (reduce(lambda ref, step: Ref(step, ref), rest, root) for root in roots)
            return tuple(Ref(CALLED, cls, declared=True) for cls in quoted)
        case ast.BinOp(left=left, right=right):
            return merged(_declared(frame, left), _declared(frame, right))
        case ast.Tuple(elts=elements):
            return merged(*(_declared(frame, element) for element in elements))
        case ast.Subscript(slice=inner) if last_name(annotation) in ("Optional", "Union"):
            return _declared(frame, inner)
        case ast.Subscript(slice=inner) if last_name(annotation).lower() in _CONTAINERS:
            return (v.Items([found]),) if (found := _declared(frame, inner)) else ()
        case ast.Name() | ast.Attribute():
            lazy = frame.scope.lazy_annotations
            with frame.branch(frame.handling(ALL_ERRORS) if lazy else frame.context):
                classes = evaluate(frame, annotation)
            own = tuple(cls for cls in classes if isinstance(cls, v.Class))
            return own + tuple(Ref(CALLED, cls, declared=True) for cls in v.refs(classes))
    return ()


def _negated(values: Values) -> Values:
    match values:
        case (v.Probe() as probe,):
            return (replace(probe, present=not probe.present),)
    return PROBE if v.is_probe(values) else UNKNOWN


def _unpacked(values: Values, count: int) -> list[Values]:
    rows = [x.elements if isinstance(x, v.Items) else [] for x in values]
    fitting = [row if len(row) == count else [UNKNOWN] * count for row in rows]
    return [merged(*(row[n] for row in fitting)) for n in range(count)]
