"""The commands in YAML: Compose, Kubernetes, Helm, and the workflows of CI systems."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from trtllm_gate.preflight.scan import commands, options
from trtllm_gate.preflight.scan.discovery import read_text
from trtllm_gate.preflight.scan.shell import Shell
from trtllm_gate.preflight.scan.uses import OptionsUse, Place

_COMMAND_PARTS = ("entrypoint", "command", "cmd", "args")  # in the order in which they are joined
_VARIABLES = ("env", "environment", "variables", "envs")
_PROSE = ("name", "displayname", "description", "title", "label", "desc", "summary", "message")
_COMMAND = re.compile(rf"(?:{commands.MENTION.pattern})\s")
# A script that sets something up, or that may hand flags to a container or another script.
_IS_SHELL = re.compile(r"(?m)<<|^\s*(export )?\w+=|(docker|podman) run |\.sh .*--")
_PYTHON = re.compile(r"(#.*\n|\n)*(import \w|from [\w.]+ import)")
_FILE_NAME = re.compile(r".+\.(ya?ml|py|pbtxt)")
# A list of Helm's values that is put in among the arguments.
_SPLICED = re.compile(r"(?m)^( *)(- .*|args:)\n *\{\{-? *(?:range|with|toYaml) (\.Values[\w.]+).*")


@dataclass
class Deployment:
    """One YAML document. What it holds goes to `shell`, as commands, variables and files."""

    shell: Shell
    start: Place
    _seen: set[Node] = field(default_factory=set)

    def read(self, source: str) -> None:
        source = options.without_templates(_SPLICED.sub(r"\1\2\n\1- {{ \3 }}", source))
        charts = (folder / "values.yaml" for folder in Path(self.start.file).parents)
        if "$Values_" in source and (path := next(filter(Path.is_file, charts), None)):
            values = yaml.compose(read_text(path), yaml.SafeLoader)
            Deployment(self.shell, Place(str(path), 1))._helm_values("Values", values, source)
        for document in yaml.compose_all(source, yaml.SafeLoader):
            self._visit("", document)

    def _helm_values(self, name: str, node: Node | None, template: str) -> None:
        for key, value in options.entries(node):
            if f"{name}_{key.value}" in template:
                self._set(f"{name}_{key.value}", value)
                self._helm_values(f"{name}_{key.value}", value, template)

    def _place(self, node: Node) -> Place:
        is_block = isinstance(node, ScalarNode) and node.style in ("|", ">")
        return self.start.down(node.start_mark.line + (1 if is_block else 0))

    def _visit(self, key: str, node: Node) -> None:
        if node in self._seen:  # through an alias
            return
        self._seen.add(node)
        if isinstance(node, MappingNode):
            self._mapping(node)
        elif isinstance(node, SequenceNode):
            if any(item.value.startswith("--") for item in _scalars(node)):
                self._command([node])
            for item in node.value:
                self._visit(key, item)
        elif _PYTHON.match(node.value):
            self.shell.written.append(("step.py", node.value, self._place(node)))
        elif _FILE_NAME.fullmatch(key):
            self.shell.written.append((key, node.value, self._place(node)))
        elif key not in _PROSE and (_COMMAND.search(node.value) or _IS_SHELL.search(node.value)):
            self.shell.read(self._script(node), self._place(node))
        elif "\n" in node.value and options.EVIDENT.search(node.value):
            self.shell.written.append((f"{key}.yaml", node.value, self._place(node)))

    def _mapping(self, node: MappingNode) -> None:
        entries = [(key.value, value) for key, value in options.entries(node)]
        if any(options.EVIDENT.match(f"{key}:") for key, _ in entries):
            self.shell.uses.append(OptionsUse(options.settings(node, self.start)))
        for _, value in (entry for entry in entries if entry[0] in _VARIABLES):
            self._variables(value)
        parts = [value for part in _COMMAND_PARTS for key, value in entries if key.lower() == part]
        self._command([part for part in parts if _scalars(part)])
        for key, value in entries:
            self._visit(key if "." in key else key.lower(), value)

    def _variables(self, node: Node) -> None:
        """A mapping, a list of `NAME=value`, or a list of `name` and `value`."""
        for key, value in options.entries(node):
            self._set(key.value, value)
        for item in options.items(node):
            fields = {key.value: value for key, value in options.entries(item)}
            if "name" in fields and "value" in fields:
                self._set(str(fields["name"].value), fields["value"])
            elif isinstance(item, ScalarNode):
                name, _, value = item.value.partition("=")
                self._set(name, ScalarNode(item.tag, value, item.start_mark))
                self._seen.add(item)

    def _set(self, name: str, node: Node) -> None:
        if re.fullmatch(r"\w+", name) and not isinstance(node, MappingNode):
            self.shell.variables.set(name, [()])
            for item in _scalars(node):
                value = _quoted(item.value.strip()) if item is node else f"({_quoted(item.value)})"
                self.shell.read(f"{name}+={value}", self._place(item))
                self._seen.add(item)

    def _command(self, parts: list[Node]) -> None:
        """Each argument is added to an array on its own line, so that it keeps that line."""
        items = [item for part in parts for item in _scalars(part)]
        if not items or _COMMAND.search(items[-1].value):  # a script is read as any other is
            return
        self.shell.variables.set("ARGV", [()])
        for item in items:
            words = self._script(item) if item in parts else _quoted(item.value)
            self.shell.read(f"ARGV+=({words})", self._place(item))
        self.shell.read(commands.CONTAINER + ' "${ARGV[@]}"', self._place(items[0]))
        self._seen.update(items, parts)

    def _script(self, node: Node) -> str:
        """Lines that YAML folds, and flags on lines of their own, become continued lines."""
        script, start, end = str(node.value), node.start_mark, node.end_mark
        if isinstance(node, ScalarNode) and node.style != "|" and end.line > start.line:
            script = str(start.buffer)[start.pointer : end.pointer]
            if node.style:  # without the line of the `>`, or without the quotes
                unquoted = script[1:-1].replace('\\"', '"')
                script = script.partition("\n")[2] if node.style == ">" else unquoted
            script = re.sub(r"(?<=[^\\\n])\n(?=[ \t]*\S)", " \\\\\n", script)
        return _variables_as_in_shell(re.sub(r"(?<!\\)\n(?=\s*--\w)", " \\\\\n", script))


def _scalars(node: Node) -> list[ScalarNode]:
    return [item for item in options.items(node) if isinstance(item, ScalarNode)]


def _variables_as_in_shell(text: str) -> str:
    """Kubernetes writes `$(NAME)`, and Compose doubles the dollars that are for the shell."""
    return re.sub(r"\$\(([A-Z_]\w*)\)", r"${\1}", text).replace("$$", "$")


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\`])', r"\\\1", _variables_as_in_shell(text)) + '"'
