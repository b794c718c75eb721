"""What the standard library's functions and methods do to the values that we follow."""

import re
from dataclasses import dataclass, replace

from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.expressions import Expressions
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Values
from trtllm_gate.preflight.scan.uses import ALL_ERRORS, Ref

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

    @property
    def first(self) -> Values:
        return self.positional[0] if self.positional else ()

    @property
    def everything(self) -> list[Values]:
        return [*self.positional, *(values for _, values in self.keywords.entries.values())]


class Library(Expressions):
    def library_function(self, name: str, args: Arguments) -> Values:
        first, line = args.first, args.line
        if _MESSAGE.fullmatch(name) or name in ("add_argument", "ArgumentParser"):
            for values in args.everything:
                self.shared.commands.drop(values)
        match name, args.positional:
            case "dict", _:
                return self._copied([*args.positional, (args.keywords,)])
            case "split", [_]:
                return self._split(first, line)
            case "hasattr" | "getattr", [_, attribute, *default] if v.refs(first):
                return self._by_name(name, first, v.only_text(attribute), default, line)
            case "import_module" | "importorskip", [_, *_]:
                return self._imported(v.only_text(first) or "", line)
            case "enumerate" | "zip", [_, *_]:
                columns = [UNKNOWN, first] if name == "enumerate" else args.positional
                return (v.Items([(v.Items([self.item_of(column) for column in columns]),)]),)
            case "next", [_, *_]:
                return self.item_of(first)
        return self._derived(name, args)

    def _derived(self, name: str, args: Arguments) -> Values:
        about_release = v.refs(args.first) or v.only_text(args.first) in _DISTRIBUTION
        if (about_release and name in _INTROSPECTION | {"version"}) or v.is_probe(args.first):
            return PROBE
        if name in ("copy", "deepcopy") and any(isinstance(x, v.Entries) for x in args.first):
            return self._copied([args.first])
        is_same = name in _SAME_VALUE and not (name in ("str", "repr") and v.refs(args.first))
        return args.first or UNKNOWN if is_same else UNKNOWN

    def _copied(self, sources: list[Values]) -> Values:
        entries = v.Entries()
        for source in sources:
            self.update(entries, source)
        return (entries,)

    def _by_name(
        self, function: str, owners: Values, name: str | None, default: list[Values], line: int
    ) -> Values:
        if name is None:
            self.note(line, f"{function}({v.refs(owners)[0]}, ...)", "the name is computed")
            return PROBE if function == "hasattr" else UNKNOWN
        if function == "hasattr":
            return (v.Probe(Ref(name, v.refs(owners)[0])),) if len(owners) == 1 else PROBE
        with self.branch(self.handling(ALL_ERRORS) if default else self.context):
            found = self.attribute(owners, name, line)
        match found, default:
            case (Ref() as ref,), [(Ref() as other,)]:
                return (replace(ref, fallback=other),)
            case (Ref() as ref,), [_]:
                return (ref, v.Probe(ref))
        return found

    def _imported(self, module: str, line: int) -> Values:
        is_ours = module.partition(".")[0] == _DISTRIBUTION[0]
        return self.use_name(Ref(module), line, imported=True) if is_ours else UNKNOWN

    def _split(self, texts: Values, line: int) -> Values:
        lists = []
        for text in v.as_texts(self.shared.commands.drop(texts)):
            words = (word.strip("'\"") for word in text.value.split() if word != "\\")
            lists.append(self.new_list([(replace(text, value=word),) for word in words], line))
        return v.merged(*lists)

    def string_method(self, text: v.Text, name: str, args: Arguments) -> Values:
        if name == "format":
            return self.filled((text,), r"\{[^{}]*\}", args.line)
        if name == "split" and not args.positional:
            return self._split((text,), args.line)
        if name == "join":
            parts = [part for each in self.elements(args.first) for part in ((text,), each)]
            is_whole = all(isinstance(value, v.Items) for value in args.first)
            return self.joined(parts[1:], args.line) if is_whole else UNKNOWN
        return (text,) if name in ("strip", "lstrip", "rstrip") else UNKNOWN

    def list_method(self, items: v.Items, name: str, args: Arguments) -> Values:
        if name in ("append", "insert") and args.positional:
            items.extend([self.shared.commands.drop(args.positional[-1])])
        elif name == "extend":
            self.extend(items, args.first)
        elif name == "copy":
            return self.new_list(self.elements((items,)), args.line)
        return self.item_of((items,)) if name == "pop" else UNKNOWN

    def dict_method(self, entries: v.Entries, name: str, args: Arguments) -> Values:
        key, certain = v.only_text(args.first), not self.conditional
        if name == "update":
            for source in [*args.positional, (args.keywords,)]:
                self.update(entries, source, certain)
        elif name == "setdefault":
            self.put(entries, key, args.positional[-1] if args.first else (), args.line, certain)
        elif name == "copy":
            return self._copied([(entries,)])
        found = entries.entries[key][1] if key in entries.entries else UNKNOWN
        if name == "pop":
            self.forget((entries,), key)
        return found if name in ("get", "pop") else UNKNOWN

    def forget(self, owners: Values, key: str | None) -> None:
        """Remove a key. One that only may be removed stays, in doubt."""
        for entries in (owner.entries for owner in owners if isinstance(owner, v.Entries)):
            for name in [name for name in entries if key in (name, None)]:
                keyword, values = entries.pop(name)
                if self.conditional or key is None:
                    context = self.handling(ALL_ERRORS) if self.guarded else keyword.context
                    entries[name] = replace(keyword, certain=False, context=context), values
