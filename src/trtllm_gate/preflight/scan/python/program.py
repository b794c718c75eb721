"""Running the user's Python files, which may import each other, and the functions in them."""

import ast
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.scan.python import statements
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.expressions import annotated
from trtllm_gate.preflight.scan.python.frame import Frame, Shared
from trtllm_gate.preflight.scan.python.relevance import reaching
from trtllm_gate.preflight.scan.python.values import UNKNOWN, Scope, Values, merged
from trtllm_gate.preflight.scan.uses import Place, Ref, Unread, Unresolved, Use

_MAX_DEPTH = 8
_MAX_RUNS = 100  # of one function, with different arguments


@dataclass
class _Source:
    text: str
    start: Place
    matters: bool  # it mentions TensorRT-LLM
    is_snippet: bool = False
    named: bool = False  # the user gave this very file
    scope: Scope | None = None


class Program:
    def __init__(self) -> None:
        self._sources: list[_Source] = []
        self._by_name: dict[str, dict[Path, _Source]] = defaultdict(dict)
        self._shared = Shared(self._find_module, _invoke)

    def add(self, text: str, start: Place, matters: bool, named: bool) -> None:
        path = Path(os.path.abspath(os.path.splitext(start.file)[0]))  # noqa: PTH100, PTH122
        module = path.parent if path.name == "__init__" else path
        self._sources.append(_Source(text, start, matters, named=named))
        self._by_name[module.name][module] = self._sources[-1]

    def add_snippet(self, text: str, start: Place, matters: bool) -> None:
        """A block of a document or a notebook. It sees the names of the block before it."""
        self._sources.append(_Source(text, start, matters, is_snippet=True))

    def run(self) -> list[Use]:
        earlier: dict[str, Scope] = {}
        files = {it.start.file: it.text for it in self._sources if not it.is_snippet}
        direct = {it.start.file for it in self._sources if it.matters or it.named}
        wanted = reaching(files, direct & files.keys())
        for source in (it for it in self._sources if it.is_snippet or it.start.file in wanted):
            earlier[source.start.file] = self._read(source, earlier.get(source.start.file))
        self._read_uncalled_functions()
        return [*self._shared.uses, *self._shared.commands.uses()]

    def _read_uncalled_functions(self) -> None:
        done: set[ast.AST] = set()
        while pending := [node for node in self._shared.defined if node not in done]:
            done.update(pending)
            for node in sorted(pending, key=lambda node: getattr(node, "name", "") != "__init__"):
                function, context = self._shared.defined[node]
                if node not in self._shared.results:
                    frame = Frame(self._shared, function.scope, context)
                    source = _Source("", function.scope.start, matters=True)
                    self._attempt(source, partial(frame.invoke, function, {}))

    def _read(self, source: _Source, outer: Scope | None = None) -> Scope:
        if source.scope is None:
            source.scope = Scope(source.start, source.text.split("\n"), outer=outer)
            frame = Frame(self._shared, source.scope)
            self._attempt(source, lambda: statements.run(frame, syntax.parse(source.text).body))
        return source.scope

    def _attempt(self, source: _Source, step: Callable[[], object]) -> None:
        try:
            step()
        except syntax.PARSE_ERRORS as error:
            place = source.start.down((getattr(error, "lineno", None) or 1) - 1)
            python = "Python {}.{}".format(*sys.version_info)
            reason = f"{python} cannot read it: {getattr(error, 'msg', 'nested too deeply')}"
            if source.matters or not source.is_snippet:
                note = Unread if source.matters else Unresolved
                self._shared.uses.append(note(place, Path(place.file).name, reason))

    def _find_module(self, importer: str, name: str) -> Scope | None:
        """A relative import, the nearest file of that name above the importer, or the only one."""
        dots, parts = len(name) - len(name.lstrip(".")), name.lstrip(".").split(".")
        if not dots and parts[0] in sys.stdlib_module_names:
            return None
        if parts[-1] and parts[-1] not in self._by_name:
            return None
        folders = list(Path(os.path.abspath(importer)).parents)  # noqa: PTH100
        roots = folders[dots - 1 : dots] if dots else folders
        near = (folder.joinpath(*parts) for folder in roots)
        found = [path for path in near if path in self._by_name.get(path.name, ())][:1]
        if not found and not dots:
            found = [p for p in self._by_name[parts[-1]] if list(p.parts[-len(parts) :]) == parts]
        return self._read(self._by_name[found[0].name][found[0]]) if len(found) == 1 else None


def _invoke(frame: Frame, function: v.Function, given: dict[str, Values]) -> Values:
    """A function is read again only for arguments that could change what it uses."""
    node, relevant = function.node, {n: x for n, x in given.items() if any(map(_matters, x))}
    key = (tuple((name, *map(_summary, x)) for name, x in relevant.items()), frame.context)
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


def _summary(value: v.Value) -> object:
    """Dicts with the same keys, from the same lines, are the same argument."""
    if isinstance(value, v.Entries):
        return value.open, *(keyword for keyword, _ in value.entries.values())
    return value
