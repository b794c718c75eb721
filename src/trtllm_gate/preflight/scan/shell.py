"""The `trtllm-build` commands of a shell script, through variables, loops and functions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from trtllm_gate.preflight.scan import commands
from trtllm_gate.preflight.scan.expansion import BREAK, Expander, Pieces, joined
from trtllm_gate.preflight.scan.uses import BUILD, HOLE, BuildUse, Place, Unresolved, Use, Word
from trtllm_gate.preflight.trees import child, parts, text

MAX_ALTERNATIVES = 16
_MAX_DEPTH = 4
_MAX_RUNS = 64  # of one function
_MAX_VALUE = 4096  # fragments in one variable
_BRANCHES = {"if_statement", "case_statement", "while_statement", "list"}
_VERSION_CHECK = re.compile(r"version|--help|\bver\b|_ver\b", re.IGNORECASE)
_UNCHECKED = re.compile(r"trtllm-(?:serve|bench|eval|refit|prune)\b|(?:import|from) tensorrt_llm")


@dataclass
class Shell:
    """A variable holds each value that it may have. Commands are expanded once for each."""

    uses: list[Use] = field(default_factory=list)
    variables: dict[str, list[Pieces]] = field(default_factory=dict)
    functions: dict[str, Node] = field(default_factory=dict)
    runs: dict[str, int] = field(default_factory=dict)
    understood: set[Place] = field(default_factory=set)
    origin: Place = field(default=Place("", 1))
    conditional: bool = False
    guarded: bool = False
    depth: int = 0

    def read(self, source: str, origin: Place) -> None:
        """Read a script, or the next block of one, that starts at `origin`."""
        source = re.sub(r"\\[ \t]+$", r"\\", source, flags=re.MULTILINE)
        self._run(source, origin)
        for number, line in enumerate(source.split("\n"), origin.line):
            self._account_for(re.sub(r"(^|\s)#.*", "", line), Place(origin.file, number))

    def _run(self, source: str, origin: Place) -> None:
        tree = Parser(Language(tree_sitter_bash.language())).parse(f"{source}\n".encode())
        with self._state(origin=origin, functions={}):
            self._visit(tree.root_node)
            for name in [name for name in self.functions if name not in self.runs]:
                self._visit(self.functions[name])

    def _account_for(self, line: str, place: Place) -> None:
        if commands.MENTION.search(line) and place not in self.understood:
            self.uses.append(Unresolved(place, BUILD, "not in a command that could be read"))
        if other := _UNCHECKED.search(line):
            self.uses.append(Unresolved(place, other[0], f"in a shell, only {BUILD} is checked"))

    @contextmanager
    def _state(self, **changes: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(before)

    def _visit(self, node: Node) -> None:
        if node.type == "variable_assignment":
            self._assign(node)
        elif node.type == "function_definition" and (body := child(node, "body")):
            self.functions[text(child(node, "name"))] = body
        elif node.type == "command":
            self._command(node)
        elif node.type in _BRANCHES:
            self._branch(node)
        else:
            if node.type == "for_statement":
                self._loop_variable(node)
            self._visit_parts(node)

    def _visit_parts(self, node: Node) -> None:
        for part in parts(node):
            self._visit(part)

    def _branch(self, node: Node) -> None:
        test = text(parts(node)[0])
        checks = _VERSION_CHECK.search(test) and (
            node.type != "list" or re.match(r"\[|.*grep", test)
        )
        with self._state(conditional=True, guarded=self.guarded or bool(checks)):
            self._visit_parts(node)

    def _expanders(self, node: Node) -> Iterator[Expander]:
        names = re.findall(r"\$\{?(\w+|@)", text(node))
        for n in range(max((len(self.variables.get(name, [()])) for name in names), default=1)):
            chosen = {
                k: v[min(n, len(v) - 1)] for k in ("@", *names) if (v := self.variables.get(k))
            }
            yield Expander(chosen.get, self.origin, self.guarded)

    def _loop_variable(self, node: Node) -> None:
        words = next(self._expanders(node)).words(node.children_by_field_name("value"))
        values: list[Pieces] = [(word,) for word in words[:MAX_ALTERNATIVES]]
        self.variables[text(child(node, "variable"))] = values or [(Word(HOLE, self.origin),)]

    def _assign(self, node: Node) -> None:
        name, value = text(child(node, "name")), child(node, "value")
        self._visit_parts(node)
        old, new = self.variables.get(name, []), [e.value(value) for e in self._expanders(node)]
        if any(part.type == "+=" for part in node.children):
            gap = (Word(BREAK, self.origin),) if value and value.type == "array" else ()
            new = [start + gap + end for start in old or [()] for end in new]
        elif self.conditional and not re.search(rf"\$\{{?{re.escape(name)}\b", text(value)):
            new += old
        sizes = (sum(1 + len(piece.text) // 64 for piece in pieces) for pieces in new)
        if max(sizes) > _MAX_VALUE:
            new = [(Word(HOLE, self.origin),)]
        self.variables[name] = list(dict.fromkeys(new))[:MAX_ALTERNATIVES]

    def _command(self, node: Node) -> None:
        nodes = [part for part in _words_of(node) if part]
        for expander in list(self._expanders(node)):
            self._execute(expander.words(nodes), [expander.pieces(part) for part in nodes])
        for part in nodes:
            self._visit_parts(part)  # command substitutions

    def _execute(self, words: list[Word], arguments: list[Pieces]) -> None:
        if not words:
            return
        if commands.only_names_it(words):
            self.understood.update(piece.place for pieces in arguments for piece in pieces)
        elif words[0].text in self.functions and not commands.is_build(words[0].text):
            self._call(words[0].text, words[1:])
        elif use := commands.build_use(words):
            self._record(use)
        elif words[0].text == "eval":
            space = replace(words[0], text=" ")
            self._nested_script(tuple(p for pieces in arguments[1:] for p in (*pieces, space)))
        else:
            for pieces in arguments[1:]:
                self._nested_script(pieces)

    def _record(self, use: BuildUse) -> None:
        self.understood.add(use.command.place)
        self.uses.append(replace(use, command=replace(use.command, guarded=self.guarded)))

    def _call(self, name: str, words: list[Word]) -> None:
        self.runs[name] = self.runs.get(name, 0) + 1
        if self.depth >= _MAX_DEPTH or self.runs[name] > _MAX_RUNS:
            self.uses.append(Unresolved(self.origin, name, "called too often to be followed"))
            return
        given: dict[str, list[Pieces]] = {
            "@": [joined(words)],
            **{str(n): [(w,)] for n, w in enumerate(words, 1)},
        }
        outer = {key: self.variables.pop(key) for key in list(self.variables) if _is_argument(key)}
        self.variables.update(given)
        with self._state(depth=self.depth + 1):
            self._visit(self.functions[name])
        kept = {key: value for key, value in self.variables.items() if not _is_argument(key)}
        self.variables = kept | outer

    def _nested_script(self, pieces: Pieces) -> None:
        """A quoted script, as given to `bash -c` or `ssh`. Its words keep their own lines."""
        script = "".join(piece.text for piece in pieces).replace(BREAK, " ")
        if self.depth >= _MAX_DEPTH or not commands.MENTION.search(script):
            return
        inner = Shell(variables=dict(self.variables), guarded=self.guarded, depth=self.depth + 1)
        inner._run(script, pieces[0].place)
        for use in inner.uses:
            if isinstance(use, BuildUse):
                command, *rest = (_home(word, pieces) for word in (use.command, *use.arguments))
                self._record(BuildUse(command, tuple(rest)))


def _words_of(command: Node) -> Iterator[Node | None]:
    yield child(command, "name")
    yield from command.children_by_field_name("argument")
    if command.parent and command.parent.type == "redirected_statement":
        for redirect in command.parent.children_by_field_name("redirect"):
            yield from redirect.children_by_field_name("destination")[1:]  # `cmd >log --flag`


def _is_argument(variable: str) -> bool:
    return variable == "@" or variable.isdigit()


def _home(word: Word, pieces: Pieces) -> Word:
    homes = (
        replace(piece, text=word.text) for piece in pieces if commands.located(word, piece.text)
    )
    return next(homes, word)
