"""Keywords that are no fields of a pydantic model, and that one of its validators accepts."""

import ast
from collections.abc import Iterator

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.model import Computed, FunctionNode, Parameter, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import constant, last_name


def taken_by_validators(package: Package, lineage: list[Symbol]) -> list[Parameter] | None:
    """The keys that are taken out of the input before it is checked. None if they are computed."""
    found: list[Parameter] = []
    for method in (member for cls in lineage for member in cls.members.values()):
        for node in filter(_sees_raw_input, method.definitions):
            keys = list(_removed_keys(node))
            found += [_parameter(name) for key in keys if isinstance(name := constant(key), str)]
            if not all(isinstance(key, ast.Constant) for key in keys):
                if not (listed := list(_listed_keys(package, node, method.module))):
                    return None
                found += listed
    return found


def _sees_raw_input(method: FunctionNode) -> bool:
    validators = (it for it in method.decorator_list if last_name(it) == "model_validator")
    return any(constant(syntax.keywords(it).get("mode")) in ("before", "wrap") for it in validators)


def _removed_keys(validator: FunctionNode) -> Iterator[ast.expr]:
    for node in ast.walk(validator):
        match node:
            case (
                ast.Call(func=ast.Attribute(value=ast.Name(), attr="pop"), args=[key, *_])
                | ast.Subscript(value=ast.Name(), slice=key, ctx=ast.Del())
                | ast.comprehension(ifs=[ast.Compare(left=key, ops=[ast.NotIn()])])
            ):
                yield key


def _listed_keys(package: Package, validator: FunctionNode, module: str) -> Iterator[Parameter]:
    """The strings in the collections that the validator uses. A table may give each a check."""
    for node in ast.walk(validator):
        symbol = package.resolve(node, module) if isinstance(node, ast.Name) else None
        table = symbol.value if symbol else node
        if isinstance(table, ast.Call) and last_name(table) in ("frozenset", "set") and table.args:
            inner = package.resolve(table.args[0], module)
            table = inner.value if inner else table.args[0]
        if isinstance(table, ast.Dict):
            for key, value in zip(table.keys, table.values, strict=True):
                check = package.resolve(value, module)
                yield _parameter(str(constant(key)), _allowed_values(check) if check else None)
        elif isinstance(table, ast.Tuple | ast.List | ast.Set):
            yield from map(_parameter, syntax.strings(table))


def _allowed_values(check: Symbol) -> ast.expr | None:
    """A `Literal` type, for a function that returns for some values and raises for the rest."""
    for function in check.definitions:
        match function.body[1:] if ast.get_docstring(function) else function.body:
            case [
                ast.If(
                    test=ast.Compare(ops=[ast.In() | ast.Eq()], comparators=[values]),
                    body=[*_, ast.Return()],
                ),
                ast.Raise(),
            ] | [
                ast.If(
                    test=ast.Compare(ops=[ast.NotIn() | ast.NotEq()], comparators=[values]),
                    body=[ast.Raise()],
                ),
                *_,
            ]:
                return ast.Subscript(ast.Name("Literal"), values)
    return None


def _parameter(name: str, annotation: ast.expr | None = None) -> Parameter:
    return Parameter(name, Computed("..."), False, annotation=annotation, retired=True)
