"""The calls of click that a decorator comes to, through any helpers of the release's own."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.model import FunctionNode, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import last_name

Expression = tuple[ast.expr, str]  # with the module in which it is written
UNKNOWN = "unknown"
_CLICK = re.compile(r"command|group|option|argument")
_ADDS_NOTHING = re.compile(r"pass_\w+|staticmethod|wraps")
_MAX_HOPS = 6


@dataclass(frozen=True)
class Declaration:
    """A call of click's `kind`: option, argument, command or group. `UNKNOWN` may be any."""

    kind: str
    args: tuple[Expression, ...] = ()
    keywords: Mapping[str, Expression] = field(default_factory=dict)


def declarations(package: Package, function: Symbol) -> list[Declaration]:
    reader = _Reader(package, function.module)
    found: list[Declaration] = []
    for node in (d for definition in function.definitions for d in definition.decorator_list):
        found += list(reader.expand(node)) or [Declaration(UNKNOWN)]
    return found


@dataclass(frozen=True)
class _Reader:
    """Reads code in `module`. Inside a helper, `given` has what its parameters were given."""

    package: Package
    module: str
    given: Mapping[str, Expression | Declaration] = field(default_factory=dict)
    hops: int = 0

    def expand(self, node: ast.expr) -> Iterator[Declaration]:
        if not isinstance(node, ast.Call):
            yield from self._apply(node, Declaration(""))
            return
        yield from self._apply(node.func, self._arguments(node))
        for argument in node.args:  # as in `add_options(COMMON_OPTIONS)`
            symbol = self.package.resolve(argument, self.module)
            if symbol and isinstance(symbol.value, ast.List | ast.Tuple):
                yield from self._inside(symbol, {}).in_code(symbol.value)

    def in_code(self, code: ast.AST) -> Iterator[Declaration]:
        return (found for call in syntax.calls(code) for found in self.expand(call))

    def _apply(self, callee: ast.expr, call: Declaration) -> Iterator[Declaration]:
        symbol = self.package.resolve(callee, self.module)
        name = symbol.name if symbol else last_name(callee)
        if self.hops > _MAX_HOPS or not isinstance(callee, ast.Name | ast.Attribute):
            return
        if symbol and symbol.definitions:
            for node in symbol.definitions:
                yield from self._inside(symbol, _bind(node, call, symbol.module)).in_code(node)
        elif symbol and symbol.value and not _CLICK.fullmatch(last_name(callee)):
            yield from self._inside(symbol, {})._apply_value(symbol.value, call)
        elif _CLICK.fullmatch(name) or _ADDS_NOTHING.fullmatch(name):
            yield replace(call, kind=name)

    def _apply_value(self, value: ast.expr, call: Declaration) -> Iterator[Declaration]:
        """A variable holds a finished option, a `partial` of click's function, or the function."""
        if not isinstance(value, ast.Call):
            return self._apply(value, call)
        if last_name(value) != "partial" or not value.args:
            return self.expand(value)
        fixed = self._arguments(value)
        joined = Declaration("", fixed.args[1:] + call.args, {**fixed.keywords, **call.keywords})
        return self._apply(value.args[0], joined)

    def _inside(self, symbol: Symbol, given: Mapping[str, Expression | Declaration]) -> "_Reader":
        return _Reader(self.package, symbol.module, given, self.hops + 1)

    def _arguments(self, call: ast.Call) -> Declaration:
        args: list[Expression] = []
        keywords: dict[str, Expression] = {}
        for node in call.args:
            value = self._value(node.value if isinstance(node, ast.Starred) else node)
            args += value.args if isinstance(value, Declaration) else [value]
        for keyword in call.keywords:
            value = self._value(keyword.value)
            if isinstance(value, Declaration):
                keywords |= value.keywords
            elif keyword.arg:
                keywords[keyword.arg] = value
        return Declaration("", tuple(args), keywords)

    def _value(self, node: ast.expr) -> Expression | Declaration:
        passed = self.given.get(node.id) if isinstance(node, ast.Name) else None
        return passed or (node, self.module)


def _bind(
    helper: FunctionNode, call: Declaration, module: str
) -> dict[str, Expression | Declaration]:
    """The value of each of the helper's parameters. `*args` and `**kwargs` get what is left."""
    declared = helper.args
    ordered = [arg.arg for arg in (*declared.posonlyargs, *declared.args)]
    keyword_only = [arg.arg for arg in declared.kwonlyargs]
    defaults = [
        *zip(ordered[::-1], declared.defaults[::-1], strict=False),
        *zip(keyword_only, declared.kw_defaults, strict=True),
    ]
    given: dict[str, Expression | Declaration] = {n: (v, module) for n, v in defaults if v}
    given |= zip(ordered, call.args, strict=False)
    given |= {name: it for name, it in call.keywords.items() if name in ordered + keyword_only}
    others = {name: it for name, it in call.keywords.items() if name not in given}
    if declared.vararg:
        given[declared.vararg.arg] = Declaration("", call.args[len(ordered) :])
    if declared.kwarg:
        given[declared.kwarg.arg] = Declaration("", keywords=others)
    return given
