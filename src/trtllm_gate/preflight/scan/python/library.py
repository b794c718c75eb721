"""What the standard library's functions and methods do to the values that we follow."""

import ast
import re
from dataclasses import dataclass, replace

from trtllm_gate.preflight.scan.python import objects
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.frame import Frame
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Values
from trtllm_gate.preflight.scan.uses import ALL_ERRORS, Ref
from trtllm_gate.util.release_files import PACKAGE

_SAME_VALUE = {"str", "repr", "list", "tuple", "sorted", "reversed", "iter", "Path", "which"}
_SAME_VALUE |= {"copy", "deepcopy", "dedent", "quote", "fspath", "closing", "tqdm"}
_INTROSPECTION = {"signature", "dir", "vars", "fields", "find_spec", "getfullargspec"}
_MESSAGE = re.compile(r"print|debug|info|warn(ing)?|error|critical|skip|\w*(Error|Exception)")
_DISTRIBUTION = ("tensorrt_llm", "tensorrt-llm")


@dataclass(frozen=True)
class Arguments:
    line: int
    positional: list[Values]
    keywords: v.Entries
    more_positional: bool = False
    model: ast.expr | None = None  # the first argument or `model=`

    @property
    def first(self) -> Values:
        return self.positional[0] if self.positional else ()

    @property
    def everything(self) -> list[Values]:
        return [*self.positional, *(values for _, values in self.keywords.entries.values())]


def function(frame: Frame, name: str, args: Arguments) -> Values:
    first, line = args.first, args.line
    if _MESSAGE.fullmatch(name) or name in ("add_argument", "ArgumentParser"):
        for values in args.everything:
            frame.shared.commands.drop(values)
    match name, args.positional:
        case "dict", _:
            return _copied([*args.positional, (args.keywords,)])
        case "split", [_]:
            return _split(frame, first, line)
        case "hasattr" | "getattr", [_, attribute, *default] if v.refs(first):
            return _by_name(frame, name, first, v.only_text(attribute), default, line)
        case "import_module" | "importorskip", [_, *_]:
            module = v.only_text(first) or ""
            is_ours = module.partition(".")[0] == PACKAGE
            return frame.use_name(Ref(module), line, imported=True) if is_ours else UNKNOWN
        case "enumerate" | "zip", [_, *_]:
            columns = [UNKNOWN, first] if name == "enumerate" else args.positional
            return (v.Items([(v.Items([objects.item_of(column) for column in columns]),)]),)
        case "next", [_, *_]:
            return objects.item_of(first)
    return _derived(name, args)


def _derived(name: str, args: Arguments) -> Values:
    about_release = v.refs(args.first) or v.only_text(args.first) in _DISTRIBUTION
    if (about_release and name in _INTROSPECTION | {"version"}) or v.is_probe(args.first):
        return PROBE
    if name in ("copy", "deepcopy") and any(isinstance(x, v.Entries) for x in args.first):
        return _copied([args.first])
    is_same = name in _SAME_VALUE and not (name in ("str", "repr") and v.refs(args.first))
    return args.first or UNKNOWN if is_same else UNKNOWN


def _copied(sources: list[Values]) -> Values:
    entries = v.Entries()
    for source in sources:
        objects.update(entries, source)
    return (entries,)


def _by_name(
    frame: Frame, builtin: str, owners: Values, name: str | None, default: list[Values], line: int
) -> Values:
    if name is None:
        frame.note(line, f"{builtin}({v.refs(owners)[0]}, ...)", "the name is computed")
        return PROBE if builtin == "hasattr" else UNKNOWN
    if builtin == "hasattr":
        return (v.Probe(Ref(name, v.refs(owners)[0])),) if len(owners) == 1 else PROBE
    with frame.branch(frame.handling(ALL_ERRORS) if default else frame.context):
        found = objects.attribute(frame, owners, name, line)
    match found, default:
        case (Ref() as ref,), [(Ref() as other,)]:
            return (replace(ref, fallback=other),)
        case (Ref() as ref,), [_]:
            return (ref, v.Probe(ref))
    return found


def _split(frame: Frame, texts: Values, line: int) -> Values:
    lists = []
    for text in v.as_texts(frame.shared.commands.drop(texts)):
        words = [replace(text, value=w.strip("'\"")) for w in text.value.split() if w != "\\"]
        lists.append(objects.new_list(frame, [(word,) for word in words], line))
    return v.merged(*lists)


def method(frame: Frame, owner: v.Value, name: str, args: Arguments) -> Values | None:
    """None if `owner` is not a string, a list or a dict."""
    if isinstance(owner, v.Text):
        return _string_method(frame, owner, name, args)
    if isinstance(owner, v.Items):
        return _list_method(frame, owner, name, args)
    return _dict_method(frame, owner, name, args) if isinstance(owner, v.Entries) else None


def _string_method(frame: Frame, text: v.Text, name: str, args: Arguments) -> Values:
    if name == "format":
        return objects.filled(frame, (text,), r"\{[^{}]*\}", args.line)
    if name == "split" and not args.positional:
        return _split(frame, (text,), args.line)
    if name == "join":
        parts = [part for each in objects.elements(frame, args.first) for part in ((text,), each)]
        is_whole = all(isinstance(value, v.Items) for value in args.first)
        return objects.joined(frame, parts[1:], args.line) if is_whole else UNKNOWN
    return (text,) if name in ("strip", "lstrip", "rstrip") else UNKNOWN


def _list_method(frame: Frame, items: v.Items, name: str, args: Arguments) -> Values:
    if name in ("append", "insert") and args.positional:
        items.extend([frame.shared.commands.drop(args.positional[-1])])
    elif name == "extend":
        objects.extend(frame, items, args.first)
    elif name == "copy":
        return objects.new_list(frame, objects.elements(frame, (items,)), args.line)
    return objects.item_of((items,)) if name == "pop" else UNKNOWN


def _dict_method(frame: Frame, entries: v.Entries, name: str, args: Arguments) -> Values:
    key, certain = v.only_text(args.first), not frame.conditional
    if name == "update":
        for source in [*args.positional, (args.keywords,)]:
            objects.update(entries, source, certain)
    elif name == "setdefault":
        default = args.positional[-1] if args.first else ()
        objects.put(frame, entries, key, default, args.line, certain)
    elif name == "copy":
        return _copied([(entries,)])
    found = entries.entries[key][1] if key in entries.entries else UNKNOWN
    if name == "pop":
        forget(frame, (entries,), key)
    return found if name in ("get", "pop") else UNKNOWN


def forget(frame: Frame, owners: Values, key: str | None) -> None:
    """Remove a key. One that only may be removed stays, in doubt."""
    for entries in (owner.entries for owner in owners if isinstance(owner, v.Entries)):
        for name in [name for name in entries if key in (name, None)]:
            keyword, values = entries.pop(name)
            if frame.conditional or key is None:
                context = frame.handling(ALL_ERRORS) if frame.guarded else keyword.context
                entries[name] = replace(keyword, certain=False, context=context), values
