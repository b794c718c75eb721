"""Calls: recorded if they go to TensorRT-LLM, and stepped into if they go to the user's code."""

import ast
import sys
from dataclasses import replace

from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.frame import MAX_ROUTE
from trtllm_gate.preflight.scan.python.library import Arguments, Library
from trtllm_gate.preflight.scan.python.values import UNKNOWN, Value, Values, merged
from trtllm_gate.preflight.scan.uses import CALLED, CallUse, Ref
from trtllm_gate.preflight.syntax import is_name, last_name


class Calls(Library):
    def call(self, node: ast.Call) -> Values:
        if is_name(node.func, "super"):
            return (v.Super(self.owner),) if self.owner else UNKNOWN
        if not isinstance(node.func, ast.Attribute):
            return self._call_each(self.evaluate(node.func), node, self._arguments(node))
        owners, args = self.evaluate(node.func.value), self._arguments(node)
        builtin = [self._method(owner, node.func.attr, args) for owner in owners]
        others = tuple(o for o, result in zip(owners, builtin, strict=True) if result is None)
        callees = self.attribute(others, node.func.attr, args.line)
        return merged(*filter(None, builtin), self._call_each(callees, node, args)) or UNKNOWN

    def _arguments(self, node: ast.Call) -> Arguments:
        plain = next((n for n, a in enumerate(node.args) if isinstance(a, ast.Starred)), None)
        positional, keywords = [self.evaluate(arg) for arg in node.args][:plain], v.Entries()
        for keyword in node.keywords:
            if keyword.arg:
                self.put(keywords, keyword.arg, self.evaluate(keyword.value), keyword.lineno)
            else:
                self.update(keywords, self.evaluate(keyword.value))
        line = node.func.end_lineno or node.lineno
        return Arguments(line, positional, keywords, more_positional=plain is not None)

    def _method(self, owner: Value, name: str, args: Arguments) -> Values | None:
        match owner:
            case v.Text():
                return self.string_method(owner, name, args)
            case v.Items():
                return self.list_method(owner, name, args)
            case v.Entries():
                return self.dict_method(owner, name, args)
        return None

    def _call_each(self, callees: Values, node: ast.Call, args: Arguments) -> Values:
        callees = v.without_probes(callees)
        certain = len(callees) == 1
        return merged(*(self._call(callee, last_name(node), args, certain) for callee in callees))

    def _call(self, callee: Value, name: str, args: Arguments, certain: bool) -> Values:
        match callee:
            case Ref():
                return self._record(callee, args, certain)
            case v.Function():
                return self.invoke(callee, _bound(callee, args))
            case v.Class():
                self._construct(callee, args)
                return (callee,)
            case v.Foreign(name="functools.partial") if v.refs(args.first):
                rest = replace(args, positional=args.positional[1:], more_positional=True)
                rest.keywords.open = True
                for ref in v.refs(args.first):
                    self._record(ref, rest, certain)
                return UNKNOWN
            case v.Foreign(name=dotted):
                self._note_escape(dotted, args)
                return self.library_function(name, args)
        return v.PROBE if isinstance(callee, v.Probe) else UNKNOWN

    def _record(self, ref: Ref, args: Arguments, certain: bool) -> Values:
        if ref.step == "__init__" and ref.parent:
            return self._record_base_constructor(ref.parent, args)
        keywords = tuple(keyword for keyword, _ in args.keywords.entries.values())
        place, context = self.place(args.line), replace(self.context, certain=certain)
        more = args.more_positional, args.keywords.open
        self.shared.uses.append(CallUse(place, ref, context, len(args.positional), keywords, *more))
        return (Ref(CALLED, ref),) if ref.length < MAX_ROUTE else UNKNOWN

    def _record_base_constructor(self, owner: Ref, args: Arguments) -> Values:
        """`super().__init__(...)`, or `Base.__init__(self, ...)`."""
        if owner.step == CALLED and owner.parent:
            return self._record(owner.parent, args, certain=False)
        return self._record(owner, replace(args, positional=args.positional[1:]), certain=False)

    def _construct(self, cls: v.Class, args: Arguments) -> None:
        if cls.generated:
            for name, (_, values) in args.keywords.entries.items():
                cls.attributes[name] = merged(cls.attributes.get(name, ()), values)
            return
        for constructor in self.attribute((cls,), "__init__", args.line):
            self._call(constructor, "__init__", args, certain=False)

    def _note_escape(self, dotted: str, args: Arguments) -> None:
        package = dotted.partition(".")[0]
        if package and package not in sys.stdlib_module_names:
            objects = (ref for values in args.everything for ref in v.refs(values))
            for ref in (ref for ref in objects if ref.step == CALLED and _is_class(ref.parent)):
                self.note(args.line, str(ref), f"passed to {dotted}, which was not scanned")


def _is_class(ref: Ref | None) -> bool:
    return ref is not None and (ref.step[0].isupper() or ref.step.startswith("from_"))


def _bound(function: v.Function, args: Arguments) -> dict[str, Values]:
    """The values of the function's parameters in this call."""
    declared = function.node.args
    ordered = [arg.arg for arg in (*declared.posonlyargs, *declared.args)][function.takes_self :]
    given = dict(zip(ordered, args.positional, strict=False))
    rest = v.Entries(dict(args.keywords.entries), args.keywords.open)
    for name in (*ordered, *(arg.arg for arg in declared.kwonlyargs)):
        if name in rest.entries:
            given[name] = rest.entries.pop(name)[1]
    if declared.kwarg:
        given[declared.kwarg.arg] = (rest,)
    if declared.vararg and not args.more_positional:
        given[declared.vararg.arg] = (v.Items(args.positional[len(ordered) :]),)
    return given
