"""Random one-line changes of the kind that a slip of the hand makes."""

import ast
import re
from collections.abc import Iterator
from random import Random

SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    **{ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt},
    **{ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Is: ast.IsNot, ast.IsNot: ast.Is},
    **{ast.In: ast.NotIn, ast.NotIn: ast.In, ast.And: ast.Or, ast.Or: ast.And},
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.FloorDiv: ast.Mult},
}
_ONLY_TELLS = re.compile(r"(logger\.|logger_debug|print|nvtx_|warnings\.|assert |raise )")


def mutate(source: str, number: int, random: Random) -> str | None:
    """The source with one change in the statement that begins on that line, if one can be made."""
    module = ast.parse(source)
    statements = (node for node in ast.walk(module) if isinstance(node, ast.stmt))
    statement = next(node for node in statements if node.lineno == number)
    if _ONLY_TELLS.match(ast.unparse(statement)):
        return None
    if not (changes := list(_changes(statement))):
        return None
    node, text = random.choice(changes)
    rows = source.encode().splitlines(keepends=True)  # ast counts columns in bytes
    before = b"".join(rows[: node.lineno - 1]) + rows[node.lineno - 1][: node.col_offset]
    last = node.end_lineno or node.lineno
    after = rows[last - 1][node.end_col_offset :] + b"".join(rows[last:])
    return before.decode() + text + after.decode()


def _changes(statement: ast.stmt) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
    if isinstance(statement, ast.If):
        yield statement.test, f"not ({ast.unparse(statement.test)})"
    if isinstance(statement, ast.Expr | ast.AugAssign | ast.Continue | ast.Break):
        yield statement, "pass"
    parts = (getattr(statement, name, None) for name in ("test", "value", "iter"))
    for node in (node for part in parts if part for node in _expressions(part)):
        if (changed := _changed(node)) is not None:
            yield node, f"({ast.unparse(changed)})"


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.expr):
        yield node
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _expressions(child)


def _changed(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Compare(left, [operator], right):
            return ast.Compare(left, [SWAPS[type(operator)]()], right)
        case ast.BoolOp(operator, values):
            return ast.BoolOp(SWAPS[type(operator)](), values)
        case ast.BinOp(left, operator, right) if type(operator) in SWAPS:
            return ast.BinOp(left, SWAPS[type(operator)](), right)
        case ast.Constant(bool(value)):
            return ast.Constant(not value)
        case ast.Constant(int(value)):
            return ast.Constant(value + 1)
    return None
