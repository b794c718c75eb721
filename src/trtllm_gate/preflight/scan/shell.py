"""The `trtllm-build` commands of a shell script, through variables, loops and functions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from trtllm_gate.preflight.scan import commands
from trtllm_gate.preflight.scan.expansion import BREAK, Expander, Pieces
from trtllm_gate.preflight.scan.uses import BUILD, BuildUse, Place, Unresolved, Use, Word
from trtllm_gate.preflight.scan.variables import Variables, names_in
from trtllm_gate.preflight.trees import child, parts, text

_MAX_DEPTH = 4
_MAX_RUNS = 64  # of one function
_BRANCHES = {"if_statement", "case_statement", "while_statement", "list"}
_VERSION_CHECK = re.compile(r"--help|(?:trt|tensorrt).*ver|\$\{?(?:version|ver)\b", re.IGNORECASE)
_UNCHECKED = re.compile(r"trtllm-(?:serve|bench|eval|refit|prune)\b|(?:import|from) tensorrt_llm")


@dataclass
class Shell:
    uses: list[Use] = field(default_factory=list)
    variables: Variables = field(default_factory=Variables)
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
        elif node.type == "heredoc_redirect":
            self._heredoc(node)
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

    def _expanders(self, node: Node) -> list[Expander]:
        choices = self.variables.choices(text(node))
        return [Expander(chosen.get, self.origin, self.guarded) for chosen in choices]

    def _loop_variable(self, node: Node) -> None:
        words = self._expanders(node)[0].words(node.children_by_field_name("value"))
        self.variables.set(text(child(node, "variable")), [(word,) for word in words])

    def _assign(self, node: Node) -> None:
        name, value = text(child(node, "name")), child(node, "value")
        self._visit_parts(node)
        new = [expander.value(value) for expander in self._expanders(node)]
        if any(part.type == "+=" for part in node.children):
            gap = (Word(BREAK, self.origin),) if value and value.type == "array" else ()
            self.variables.append(name, [gap + end for end in new])
        else:
            self.variables.set(
                name, new, maybe=self.conditional and name not in names_in(text(value))
            )

    def _heredoc(self, node: Node) -> None:
        """The body is a script if a shell reads it."""
        command = text(child(node.parent, "body"))
        if re.search(r"\b(bash|sh|ssh|sbatch)\b", command):
            for body in (part for part in parts(node) if part.type == "heredoc_body"):
                start = replace(self.origin, line=self.origin.line + body.start_point.row)
                self._run(text(body), start)
        self._visit_parts(node)  # the rest of the command's own line

    def _command(self, node: Node) -> None:
        nodes = [part for part in _words_of(node) if part]
        for expander in self._expanders(node):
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
        with self.variables.arguments(words), self._state(depth=self.depth + 1):
            self._visit(self.functions[name])

    def _nested_script(self, pieces: Pieces) -> None:
        """A quoted script, as given to `bash -c` or `ssh`. Its words keep their own lines."""
        script = "".join(piece.text for piece in pieces).replace(BREAK, " ")
        if self.depth >= _MAX_DEPTH or not commands.MENTION.search(script):
            return
        inner = Shell(variables=self.variables, guarded=self.guarded, depth=self.depth + 1)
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


def _home(word: Word, pieces: Pieces) -> Word:
    homes = (
        replace(piece, text=word.text) for piece in pieces if commands.located(word, piece.text)
    )
    return next(homes, word)
