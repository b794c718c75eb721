"""Recognising code that expects an error, and so survives a name that is gone."""

import ast
from collections.abc import Iterable

from trtllm_gate.preflight.scan.uses import ALL_ERRORS
from trtllm_gate.preflight.syntax import last_name

_SYNONYMS = {"ModuleNotFoundError": "ImportError", "ValueError": "TypeError"}
_BROAD = {"Exception", "BaseException", ""}


def survived(node: ast.Try) -> frozenset[str]:
    """A handler for everything counts only around imports: elsewhere it hides a failure."""
    errors: set[str] = set()
    for handler in (handler for handler in node.handlers if not _gives_up(handler.body[-1])):
        names = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
        errors |= named(names)
        if _BROAD.intersection(map(last_name, names)):
            errors.add("ImportError")
    return frozenset(errors)


def suppressed(manager: ast.expr) -> frozenset[str]:
    """For `contextlib.suppress(...)` and `pytest.raises(...)`."""
    if isinstance(manager, ast.Call) and last_name(manager) in ("suppress", "raises"):
        return named(node for arg in manager.args for node in ast.walk(arg))
    return frozenset()


def named(nodes: Iterable[ast.AST | None]) -> frozenset[str]:
    return ALL_ERRORS.intersection(_SYNONYMS.get(name, name) for name in map(last_name, nodes))


def leaves(body: list[ast.stmt]) -> bool:
    """Whether the code after this block runs only if the block did not."""
    if not body:
        return False
    is_skip = isinstance(body[-1], ast.Expr) and last_name(body[-1].value) == "skip"
    return is_skip or isinstance(body[-1], ast.Return | ast.Continue) or _gives_up(body[-1])


def _gives_up(last: ast.stmt) -> bool:
    exits = isinstance(last, ast.Expr) and last_name(last.value) in ("exit", "_exit")
    return exits or isinstance(last, ast.Raise)
