"""Parsing C++: the functions that register bindings, and the declarations that they refer to."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from trtllm_gate.preflight.syntax import child, outermost, parts, text
from trtllm_gate.util.release_files import read_file

# Directives and trampoline macros derail the parser, and bind nothing.
_NOISE = re.compile(
    rb"^[ \t]*#(?:.*\\\r?\n)*.*|\b(?:PYBIND11_OVER|NB_OVER|NB_TRAMPOLINE)\w*\([^;]*;"
    rb"|\b\w+_NAMESPACE_(?:BEGIN|END)\b",
    re.MULTILINE,
)
_CLASSES = ("class_specifier", "struct_specifier")


def parse(path: Path) -> Node:
    source = _NOISE.sub(b"", read_file(path))
    return Parser(Language(tree_sitter_cpp.language())).parse(source).root_node


def short_name(cpp: str) -> str:
    """`Config` for `tle::Config<int>`."""
    return cpp.partition("<")[0].rpartition("::")[2].strip()


@dataclass(frozen=True)
class CppFunction:
    name: tuple[str, ...]
    parameters: tuple[str, ...]
    body: Node
    namespace_aliases: dict[str, str] = field(hash=False)


def functions(root: Node) -> Iterator[CppFunction]:
    definitions = outermost(root, ("namespace_alias_definition", "function_definition"))
    found = [node for node in definitions if node.type == "namespace_alias_definition"]
    aliases = {text(parts(node)[0]): text(parts(node)[-1]) for node in found}
    for node in outermost(root, ("function_definition", *_CLASSES)):
        body, name = child(node, "body"), text(child(node, "declarator", "declarator"))
        if body and name:
            declared = map(text, parts(child(node, "declarator", "parameters")))
            names = tuple(re.split(r"\W+", parameter)[-1] for parameter in declared)
            yield CppFunction((*_namespaces(node), *name.split("::")), names, body, aliases)


def _namespaces(node: Node) -> list[str]:
    outer = _namespaces(node.parent) if node.parent else []
    name = text(child(node, "name")) if node.type == "namespace_definition" else ""
    return [*outer, *filter(None, name.split("::"))]


@dataclass
class Declarations:
    """Keyed by class and member name. Namespaces are dropped."""

    types: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    constants: dict[tuple[str, str], str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)

    def identifiers(self, cpp_type: str, hops: int = 0) -> list[str]:
        """The words of a type, with `using` aliases expanded."""
        words: list[str] = []
        for word in re.findall(r"\w+\b(?!::)", cpp_type):
            expands = word in self.aliases and hops < 6
            words += self.identifiers(self.aliases[word], hops + 1) if expands else [word]
        return words


def read_declarations(headers: Iterable[Path]) -> Declarations:
    declarations = Declarations()
    for header in headers:
        _declare(declarations, parse(header), owner="")
    return declarations


def _declare(into: Declarations, scope: Node, owner: str) -> None:
    wanted = ("alias_declaration", "declaration", "field_declaration", "function_definition")
    for node in outermost(scope, (*wanted, *_CLASSES)):
        cls = node if node.type in _CLASSES else child(node, "type")
        if node.type == "alias_declaration":
            into.aliases[text(child(node, "name"))] = text(child(node, "type"))
        elif cls and cls.type in _CLASSES and (body := child(cls, "body")):
            _declare(into, body, text(child(cls, "name")))
        elif name := re.search(r"\w+", text(child(node, "declarator"))):
            into.types.setdefault((owner, name[0]), []).append(text(child(node, "type")))
            if value := child(node, "default_value") or child(node, "declarator", "value"):
                into.constants[owner, name[0]] = text(value).strip("{}")
