"""Recognising code that expects an error, and so survives a name that is gone."""

import ast
from collections.abc import Iterable

from trtllm_gate.preflight.scan.uses import ALL_ERRORS
from trtllm_gate.preflight.syntax import last_name

_SYNONYMS = {"ModuleNotFoundError": "ImportError", "ValidationError": "TypeError"}
_BROAD = {"Exception", "BaseException", ""}


def survived(node: ast.Try) -> frozenset[str]:
    """A handler for everything counts only around imports: elsewhere it hides a failure."""
    errors: set[str] = set()
    imports = any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body)
    for handler in (handler for handler in node.handlers if not gives_up(handler.body)):
        names = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
        errors |= _named(names)
        if imports and _BROAD.intersection(map(last_name, names)):
            errors.add("ImportError")
    return frozenset(errors)


def suppressed(manager: ast.expr) -> frozenset[str]:
    """For `contextlib.suppress(...)`, and for tests that expect an error."""
    if isinstance(manager, ast.Call) and last_name(manager) == "suppress":
        return _named(manager.args)
    return ALL_ERRORS if last_name(manager).startswith(("raises", "assertRaises")) else frozenset()


def leaves(body: list[ast.stmt]) -> bool:
    """Whether the code after this block runs only if the block did not."""
    return _ends_in(body, (ast.Return, ast.Continue), "skip") or gives_up(body)


def gives_up(body: list[ast.stmt]) -> bool:
    return _ends_in(body, (ast.Raise,), "exit")


def _ends_in(body: list[ast.stmt], statements: tuple[type, ...], function: str) -> bool:
    last = body[-1] if body else None
    is_call = isinstance(last, ast.Expr) and last_name(last.value) == function
    return is_call or isinstance(last, statements)


def _named(nodes: Iterable[ast.AST | None]) -> frozenset[str]:
    return ALL_ERRORS.intersection(_SYNONYMS.get(name, name) for name in map(last_name, nodes))
