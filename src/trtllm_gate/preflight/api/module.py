"""The symbols that one `.py` or `.pyi` file defines."""

import ast
import re

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.lazy import add_lazy_names
from trtllm_gate.preflight.api.model import FunctionNode, Symbol
from trtllm_gate.preflight.syntax import last_name

_PROPERTIES = {"property", "cached_property", "abstractproperty"}
_ACCESSORS = {"setter", "getter", "deleter"}


def read_module(name: str, source: bytes, is_package: bool) -> Symbol:
    module = Symbol(name, "module", name)
    try:
        body = _parse(source).body
    except syntax.PARSE_ERRORS:
        module.open = True
        return module
    package = name if is_package else name.rpartition(".")[0]
    _read_body(module, body, package)
    add_lazy_names(module, body, package)
    return module


def _parse(source: bytes) -> ast.Module:
    """Generated stubs can hold a signature that Python forbids. Only that one is given up."""
    lines = source.split(b"\n")
    while True:
        try:
            return syntax.parse(b"\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            mended = re.sub(rb"^(\s*def \w+)\(.*\).*:", rb"\1(*args, **kwargs):", lines[at])
            if mended == lines[at]:
                raise
            lines[at] = mended


def _read_body(owner: Symbol, body: list[ast.stmt], package: str) -> None:
    typing_only: set[ast.AST] = set()
    for node in syntax.statements(body):
        match node:
            case ast.If(test=test) if last_name(test) == "TYPE_CHECKING":
                typing_only.update(syntax.statements(node.body))
            case ast.Import() | ast.ImportFrom():
                _read_import(owner, node, package, node in typing_only)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                _read_function(owner, node)
            case ast.ClassDef():
                _read_class(owner.add(node.name, "class"), node, package)
            case ast.Assign() | ast.AnnAssign():
                _read_assignment(owner, node)
    owner.open |= "__getattr__" in owner.members


def _read_import(
    owner: Symbol, node: ast.Import | ast.ImportFrom, package: str, typing_only: bool
) -> None:
    for alias in node.names:
        name = alias.asname or alias.name.partition(".")[0]
        if isinstance(node, ast.Import):
            target: tuple[str, str | None] = (alias.name if alias.asname else name, None)
        else:
            base = package.rsplit(".", node.level - 1)[0] if node.level else None
            target = (".".join(part for part in (base, node.module) if part), alias.name)
        if name == "*":
            owner.star_imports.append(target[0])
        else:
            hidden = typing_only and name not in owner.members
            symbol = owner.add(name, "alias")
            symbol.target, symbol.typing_only = target, hidden


def _read_function(owner: Symbol, node: FunctionNode) -> None:
    decorators = set(map(last_name, node.decorator_list))
    earlier = owner.members.get(node.name)
    if earlier and decorators & _ACCESSORS:
        return
    if earlier is None or not earlier.definitions or "overload" not in decorators:
        was_field = bool(earlier and earlier.is_field)
        earlier = owner.add(node.name, "attribute" if decorators & _PROPERTIES else "function")
        if was_field:  # a dataclass keeps the field, with the property as its default
            earlier.is_field, earlier.value = True, ast.Name("property")
    earlier.definitions.append(node)
    earlier.annotations += [node.returns] if node.returns else []


def _read_assignment(owner: Symbol, node: ast.Assign | ast.AnnAssign) -> None:
    for target, value in _assignments(node):
        if isinstance(target, ast.Name):
            symbol = owner.add(target.id, "attribute")
            symbol.value = value
            if isinstance(node, ast.AnnAssign):
                symbol.annotations = [node.annotation]
                symbol.is_field = "ClassVar" not in map(last_name, ast.walk(node.annotation))


def _assignments(node: ast.Assign | ast.AnnAssign) -> list[tuple[ast.expr, ast.expr | None]]:
    pairs: list[tuple[ast.expr, ast.expr | None]] = []
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        if isinstance(target, ast.Tuple | ast.List):
            pairs += [(element, None) for element in target.elts]
        else:
            pairs.append((target, node.value))
    return pairs


def _read_class(cls: Symbol, node: ast.ClassDef, package: str) -> None:
    cls.node, cls.bases = node, node.bases
    _read_body(cls, node.body, package)
    cls.open |= "__new__" in cls.members  # it may make an object of another class
    slots = (syntax.keywords(decorator).get("slots") for decorator in node.decorator_list)
    cls.sealed = "__slots__" in cls.members or any(map(syntax.constant, slots))
    if any(keyword.arg == "metaclass" for keyword in node.keywords):
        _expose_private_fields(cls)
    for method in node.body:
        if isinstance(method, FunctionNode):
            _read_instance_attributes(cls, method)


def _expose_private_fields(cls: Symbol) -> None:
    """Before 1.1, the metaclass of `PluginConfig` makes a property `x` for each field `_x`."""
    fields = [member for member in cls.members.values() if member.is_field]
    if all(member.name.startswith("_") for member in fields):
        for member in fields:
            public = cls.add(member.name.lstrip("_"), "attribute")
            public.annotations, public.value = member.annotations, member.value


def _read_instance_attributes(cls: Symbol, method: FunctionNode) -> None:
    declared = {arg.arg: arg.annotation for arg in (*method.args.args, *method.args.kwonlyargs)}
    for node in syntax.statements(method.body):
        if isinstance(node, ast.Expr) and last_name(node.value) == "setattr":
            cls.open |= method.name == "__init__"
        if not isinstance(node, ast.Assign | ast.AnnAssign):
            continue
        for target, value in _assignments(node):
            is_own = isinstance(target, ast.Attribute) and syntax.is_name(target.value, "self")
            if is_own and last_name(target) not in cls.members:
                symbol = cls.add(last_name(target), "attribute")
                symbol.on_instance = True
                passed = declared.get(value.id) if isinstance(value, ast.Name) else None
                annotation = node.annotation if isinstance(node, ast.AnnAssign) else passed
                symbol.annotations = [annotation] if annotation else []
                symbol.value = value if isinstance(value, ast.Call) else None
