"""Small helpers for tree-sitter's syntax trees."""

from collections.abc import Container, Iterator

from tree_sitter import Node


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def child(node: Node | None, *fields: str) -> Node | None:
    """The node that a path of field names leads to."""
    for name in fields:
        node = node and node.child_by_field_name(name)
    return node


def parts(node: Node | None) -> list[Node]:
    return [part for part in node.named_children if part.type != "comment"] if node else []


def outermost(root: Node, types: Container[str]) -> Iterator[Node]:
    """The nodes of these types below `root`, in order, without looking inside them."""
    pending = root.named_children[::-1]
    while pending:
        node = pending.pop()
        if node.type in types:
            yield node
        else:
            pending += node.named_children[::-1]
