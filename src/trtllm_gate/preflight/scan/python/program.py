"""All the Python files of one scan, which may import each other."""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.scan.python import functions, statements
from trtllm_gate.preflight.scan.python.frame import Frame, Shared
from trtllm_gate.preflight.scan.python.values import Scope
from trtllm_gate.preflight.scan.uses import Place, Scan, Unresolved


@dataclass
class _Source:
    text: str
    start: Place
    matters: bool  # it mentions TensorRT-LLM
    is_snippet: bool = False
    scope: Scope | None = None


class Program:
    def __init__(self) -> None:
        self._sources: list[_Source] = []
        self._by_name: dict[str, dict[Path, _Source]] = defaultdict(dict)
        self._shared = Shared(self._find_module, functions.invoke)
        self._unread: list[Unresolved] = []

    def add(self, text: str, start: Place, matters: bool) -> None:
        path = Path(start.file).resolve().with_suffix("")
        module = path.parent if path.name == "__init__" else path
        self._sources.append(_Source(text, start, matters))
        self._by_name[module.name][module] = self._sources[-1]

    def add_snippet(self, text: str, start: Place, matters: bool) -> None:
        """A block of a document. It sees the names of the block before it."""
        self._sources.append(_Source(text, start, matters, is_snippet=True))

    def run(self, scan: Scan) -> None:
        earlier: dict[str, Scope] = {}
        for source in self._sources:
            earlier[source.start.file] = self._read(source, earlier.get(source.start.file))
        self._read_uncalled_functions()
        scan.uses += [*self._shared.uses, *self._shared.commands.uses()]
        scan.unread += self._unread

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
            line = source.start.line + (getattr(error, "lineno", None) or 1) - 1
            python = "Python {}.{}".format(*sys.version_info)
            reason = f"{python} cannot read it: {getattr(error, 'msg', 'nested too deeply')}"
            note = Unresolved(
                replace(source.start, line=line), Path(source.start.file).name, reason
            )
            if source.matters and not source.is_snippet:
                self._unread.append(note)
            elif source.matters or not source.is_snippet:
                self._shared.uses.append(note)

    def _find_module(self, importer: str, name: str) -> Scope | None:
        """A relative import, the nearest file of that name above the importer, or the only one."""
        dots, parts = len(name) - len(name.lstrip(".")), name.lstrip(".").split(".")
        if not dots and parts[0] in sys.stdlib_module_names:
            return None
        if parts[-1] and parts[-1] not in self._by_name:
            return None
        folders = list(Path(importer).resolve().parents)
        near = (
            folder.joinpath(*parts) for folder in (folders[dots - 1 : dots] if dots else folders)
        )
        found = [path for path in near if path in self._by_name.get(path.name, ())][:1]
        if not found and not dots:
            found = [p for p in self._by_name[parts[-1]] if list(p.parts[-len(parts) :]) == parts]
        return self._read(self._by_name[found[0].name][found[0]]) if len(found) == 1 else None
