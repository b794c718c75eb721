"""TensorRT-LLM's commands in a shell script, through variables, loops and functions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from trtllm_gate.preflight.scan import commands
from trtllm_gate.preflight.scan.expansion import BREAK, Expander, Pieces, Variables, names_in
from trtllm_gate.preflight.scan.uses import CommandUse, Place, Unread, Unresolved, Use, Word
from trtllm_gate.preflight.syntax import child, is_misread, outermost, parts, text

_MAX_DEPTH = 4
_MAX_RUNS = 64  # of one function
_BRANCHES = {"if_statement", "case_statement", "while_statement", "list"}
_VERSION_CHECK = re.compile(r"--help|(?:trt|tensorrt).*ver|\$\{?(?:version|ver)\b", re.IGNORECASE)
_ECHOES_DATA = re.compile(r"(echo|printf) (?!.*trtllm-)", re.DOTALL)  # rather than a message
# People comment inside a continued command with these. The grammar misreads the first.
_INLINE_COMMENT = re.compile(r"` *#[^`\n]*`|\$\(: [^()\n]*\)|\$\{IFS#[^}\n]*\}")
_BASH = Language(tree_sitter_bash.language())
_IMPORT = re.compile(r"(?:import|from) tensorrt_llm")


@dataclass
class Shell:
    uses: list[Use] = field(default_factory=list)
    variables: Variables = field(default_factory=Variables)
    functions: dict[str, Node] = field(default_factory=dict)
    runs: dict[str, int] = field(default_factory=dict)
    written: list[tuple[str, str, Place]] = field(default_factory=list)  # name, text and start
    other_lines: list[tuple[Word, ...]] = field(default_factory=list)  # see handover.py
    mentions: dict[Place, str] = field(default_factory=dict)
    understood: set[Place] = field(default_factory=set)
    origin: Place = field(default=Place("", 1))
    conditional: bool = False
    guarded: bool = False
    depth: int = 0

    def read(self, source: str, origin: Place) -> None:
        """Read a script, or the next block of one, that starts at `origin`."""
        source = re.sub(r"\\[ \t]+$", r"\\", source, flags=re.MULTILINE)
        self._run(source, origin)
        for number, line in enumerate(source.split("\n")):
            self.mentions[origin.down(number)] = re.sub(r"(^|\s)#.*", "", line)

    def finish(self) -> Iterator[Use]:
        """The uses, and a note on each line that names TensorRT-LLM and was not understood."""
        yield from self.uses
        for place, line in self.mentions.items():
            found = commands.MENTION.search(line) or _IMPORT.search(line)
            if found and place not in self.understood:
                has_arguments = re.match(r" .*(--\w|\\$)", line[found.end() :])
                note = Unread if has_arguments else Unresolved
                yield note(place, found[0], "not in a command that could be read")

    def _run(self, source: str, origin: Place) -> None:
        tree = Parser(_BASH).parse(f"{_INLINE_COMMENT.sub('', source)}\n".encode())
        with self._state(origin=origin, functions={}):
            self._visit(tree.root_node)
            for name in [name for name in self.functions if name not in self.runs]:
                self._visit(self.functions[name])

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
                words = self._expanders(node)[0].words(node.children_by_field_name("value"))
                self.variables.set(text(child(node, "variable")), [(word,) for word in words])
            self._visit_parts(node)

    def _visit_parts(self, node: Node) -> None:
        for part in parts(node):
            self._visit(part)

    def _branch(self, node: Node) -> None:
        test = text(parts(node)[0])
        is_test = node.type != "list" or re.match(r"\[|.*grep", test)
        checks = is_test and _VERSION_CHECK.search(test)
        with self._state(conditional=True, guarded=self.guarded or bool(checks)):
            self._visit_parts(node)

    def _expanders(self, node: Node) -> list[Expander]:
        choices = self.variables.choices(text(node))
        return [Expander(chosen, self.origin, self.guarded) for chosen in choices]

    def _assign(self, node: Node) -> None:
        name, value = text(child(node, "name")), child(node, "value")
        if "--" in text(value):
            self._check_syntax(node)
        self._visit_parts(node)
        new = [expander.value(value) for expander in self._expanders(node)]
        if any(part.type == "+=" for part in node.children):
            gap = (Word(BREAK, self.origin),) if value and value.type == "array" else ()
            self.variables.append(name, [gap + end for end in new])
        else:
            maybe = self.conditional and name not in names_in(text(value))
            self.variables.set(name, new, maybe)

    def _check_syntax(self, node: Node) -> None:
        """Where the grammar gives up on a part of a command, flags may have gone unseen."""
        if is_misread(node):
            name = text(child(node, "name"))
            self.uses.append(Unread(self._place(node), name, "its shell syntax could not be read"))

    def _place(self, node: Node) -> Place:
        return self.origin.down(node.start_point.row)

    def _heredoc(self, node: Node) -> None:
        """The body is a script if a shell reads it, and otherwise a file of its own."""
        statement = node.parent or node
        for body in (part for part in parts(node) if part.type == "heredoc_body"):
            start, source = self._place(body), " " * body.start_point.column + text(body)
            if re.search(r"\b(bash|sh|ssh|sbatch)\b(?<!\.sh)", text(child(statement, "body"))):
                self._run(source, start)
            else:
                self._write(statement, source, start)
        self._visit_parts(node)  # the rest of the command's own line

    def _write(self, statement: Node, source: str, start: Place) -> None:
        command, redirects = child(statement, "body"), list(outermost(statement, {"file_redirect"}))
        holders = [command] if re.search(r"\btee\b", text(command)) else redirects[:1]
        words = self._expanders(statement)[0].words([it for h in holders for it in parts(h)[-1:]])
        name = "stdin.py" if re.match("python", text(command)) else "".join(w.text for w in words)
        self.understood.update(start.down(n) for n in range(source.count("\n")))
        if self.written and self.written[-1][0] == name and ">>" in "".join(map(text, redirects)):
            _, earlier, first = self.written.pop()
            gap = max(1, start.line - first.line - earlier.count("\n"))
            source, start = earlier + "\n" * gap + source, first
        self.written.append((name, source, start))

    def _command(self, node: Node) -> None:
        nodes, known = [part for part in _words_of(node) if part], len(self.uses)
        for expander in self._expanders(node):
            self._execute(expander.words(nodes), [expander.pieces(part) for part in nodes])
        if self.uses[known:] or re.match(r"\w+\+?=\(", text(node)):  # or a misread array
            self._check_syntax(node)
        if node.parent and child(node.parent, "redirect") and _ECHOES_DATA.match(text(node)):
            said = self._expanders(node)[0].value(nodes[-1])
            source = "".join(piece.text for piece in said).replace("\\n", "\n")
            self._write(node.parent, source, self._place(node))
        for part in nodes:
            self._visit_parts(part)  # command substitutions

    def _execute(self, words: list[Word], arguments: list[Pieces]) -> None:
        if not words:
            return
        if words[0].text == commands.ENTRYPOINT:
            self.other_lines += [tuple(words)] if words[1:] else []
            return
        if all(word.text != "--entrypoint" for word in words):
            self.understood.update(word.place for word in words if commands.program(word.text))
        if commands.only_names_it(words):
            self.understood.update(piece.place for pieces in arguments for piece in pieces)
        elif words[0].text in self.functions and not commands.program(words[0].text):
            self._call(words[0].text, words[1:])
        elif use := commands.command_use(words):
            self._record(use)
        elif words[0].text == "eval":
            space = replace(words[0], text=" ")
            self._nested_script(tuple(p for pieces in arguments[1:] for p in (*pieces, space)))
        else:
            if any(word.text.startswith("--") for word in words):
                self.other_lines.append(tuple(words))
            for pieces in arguments[1:]:
                self._nested_script(pieces)

    def _record(self, use: CommandUse) -> None:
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
        inner = replace(self, uses=[], understood=set(), runs={}, depth=self.depth + 1)
        inner._run(script, pieces[0].place)
        for use in inner.uses:
            if isinstance(use, CommandUse):
                command, *rest = (_home(word, pieces) for word in (use.command, *use.arguments))
                self._record(CommandUse(command, tuple(rest)))
            elif isinstance(use, Unread):
                self.uses.append(use)


def _words_of(command: Node) -> Iterator[Node | None]:
    yield child(command, "name")
    yield from command.children_by_field_name("argument")
    if command.parent and command.parent.type == "redirected_statement":
        for redirect in command.parent.children_by_field_name("redirect"):
            yield from redirect.children_by_field_name("destination")[1:]  # `cmd >log --flag`


def _home(word: Word, pieces: Pieces) -> Word:
    home = next((piece for piece in pieces if commands.located(word, piece.text)), word)
    return replace(home, text=word.text)
