"""Small questions about syntax trees: Python's, and tree-sitter's of shell and C++."""

import ast
import warnings
from collections.abc import Container, Iterable, Iterator

from tree_sitter import Node

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as invalid escapes, which are not our business
        return ast.parse(source)


def last_name(node: ast.AST | None) -> str:
    """`c` for `c`, `a.b.c`, `a.c(...)` and `a.c[...]`; else the empty string."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return last_name(inner)
    return ""


def keywords(call: ast.AST | None) -> dict[str, ast.expr]:
    given = call.keywords if isinstance(call, ast.Call) else []
    return {keyword.arg: keyword.value for keyword in given if keyword.arg}


def constant(node: ast.AST | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def is_name(node: ast.AST | None, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def calls(node: ast.AST) -> Iterator[ast.Call]:
    return (child for child in ast.walk(node) if isinstance(child, ast.Call))


def strings(node: ast.AST) -> list[str]:
    values = map(constant, ast.walk(node))
    return [value for value in values if isinstance(value, str)]


def imported_from(node: ast.ImportFrom) -> str:
    return "." * node.level + (node.module or "")


def statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The statements of one scope, through every branch, with fallbacks before what they back."""
    for node in body:
        yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            for block in ("handlers", "orelse", "body", "cases", "finalbody"):
                yield from statements(getattr(node, block, ()))


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def child(node: Node | None, *fields: str) -> Node | None:
    """The node that a path of field names leads to."""
    for name in fields:
        node = node and node.child_by_field_name(name)
    return node


def parts(node: Node | None) -> list[Node]:
    return [part for part in node.named_children if part.type != "comment"] if node else []


def is_misread(node: Node) -> bool:
    """Whether there is a syntax error in `node`, or right after it on the same line."""
    last = node
    while last.parent and not last.next_sibling:
        last = last.parent
    after, parent = last.next_sibling, last.parent
    if node.has_error or not (after and parent and (after.is_error or after.is_missing)):
        return node.has_error
    gap = (parent.text or b"")[last.end_byte - parent.start_byte :][
        : after.start_byte - last.end_byte
    ]
    return b"\n" not in gap.replace(b"\\\n", b"")


def outermost(root: Node, types: Container[str]) -> Iterator[Node]:
    """The nodes of these types below `root`, in order, without looking inside them."""
    pending = root.named_children[::-1]
    while pending:
        node = pending.pop()
        if node.type in types:
            yield node
        else:
            pending += node.named_children[::-1]
