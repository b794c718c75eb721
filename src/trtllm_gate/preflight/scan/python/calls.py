"""Calls: recorded if they go to TensorRT-LLM, and stepped into if they go to the user's code."""

import ast
import re
import sys
from dataclasses import replace

from trtllm_gate.preflight.scan.python import library, objects
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.frame import MAX_ROUTE, Frame
from trtllm_gate.preflight.scan.python.library import Arguments
from trtllm_gate.preflight.scan.python.values import UNKNOWN, Value, Values, merged
from trtllm_gate.preflight.scan.uses import CALLED, CallUse, Ref


def call_method(frame: Frame, owners: Values, name: str, args: Arguments) -> Values:
    builtin = [library.method(frame, owner, name, args) for owner in owners]
    others = tuple(o for o, result in zip(owners, builtin, strict=True) if result is None)
    callees = objects.attribute(frame, others, name, args.line)
    return merged(*filter(None, builtin), call_each(frame, callees, name, args)) or UNKNOWN


def call_each(frame: Frame, callees: Values, name: str, args: Arguments) -> Values:
    callees = v.without_probes(callees)
    certain = len(callees) == 1
    return merged(*(_call(frame, callee, name, args, certain) for callee in callees))


def _call(frame: Frame, callee: Value, name: str, args: Arguments, certain: bool) -> Values:
    match callee:
        case Ref():
            return _record(frame, callee, args, certain)
        case v.Function():
            return frame.invoke(callee, _bound(callee, args))
        case v.Class():
            _construct(frame, callee, args)
            return (callee,)
        case v.Foreign(name="functools.partial") if v.refs(args.first):
            rest = replace(args, positional=args.positional[1:], more_positional=True)
            rest.keywords.open = True
            for ref in v.refs(args.first):
                _record(frame, ref, rest, certain)
            return UNKNOWN
        case v.Foreign(name=dotted):
            _note_escape(frame, dotted, args)
            return library.function(frame, name, args)
    return v.PROBE if isinstance(callee, v.Probe) else UNKNOWN


def _record(frame: Frame, ref: Ref, args: Arguments, certain: bool) -> Values:
    if ref.step == "__init__" and ref.parent:
        return _record_base_constructor(frame, ref.parent, args)
    keywords = tuple(keyword for keyword, _ in args.keywords.entries.values())
    place, context = frame.place(args.line), replace(frame.context, certain=certain)
    positional = tuple(objects.argument(frame, "", values, args.line) for values in args.positional)
    rest = args.more_positional, args.keywords.open, ast.unparse(args.model) if args.model else ""
    frame.shared.uses.append(CallUse(place, ref, context, positional, keywords, *rest))
    return (Ref(CALLED, ref),) if ref.length < MAX_ROUTE else UNKNOWN


def _record_base_constructor(frame: Frame, owner: Ref, args: Arguments) -> Values:
    """`super().__init__(...)`, or `Base.__init__(self, ...)`."""
    if owner.step == CALLED and owner.parent:
        return _record(frame, owner.parent, args, certain=False)
    return _record(frame, owner, replace(args, positional=args.positional[1:]), certain=False)


def _construct(frame: Frame, cls: v.Class, args: Arguments) -> None:
    if cls.generated:
        for name, (_, values) in args.keywords.entries.items():
            cls.attributes[name] = merged(cls.attributes.get(name, ()), values)
        return
    for constructor in objects.attribute(frame, (cls,), "__init__", args.line):
        _call(frame, constructor, "__init__", args, certain=False)


def _note_escape(frame: Frame, dotted: str, args: Arguments) -> None:
    package = dotted.partition(".")[0]
    if package and package not in sys.stdlib_module_names:
        passed = (ref for values in args.everything for ref in v.refs(values))
        for ref in passed:
            if ref.step == CALLED and ref.parent and re.match(r"[A-Z]|from_", ref.parent.step):
                frame.note(args.line, str(ref), f"passed to {dotted}, which was not scanned")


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
