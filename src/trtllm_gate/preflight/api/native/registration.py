"""Following a binding module's registration code from its entry point, as symbols."""

import ast
import re
from dataclasses import dataclass, field

from tree_sitter import Node

from trtllm_gate.preflight.api.model import Kind, Symbol
from trtllm_gate.preflight.api.native.cpp import CppFunction, short_name
from trtllm_gate.preflight.syntax import child, outermost, parts, text

_CLASS_MAKERS = {"class_", "classh", "enum_", "exception", "register_exception", "bind_vector"}
_MAX_DEPTH = 16

Value = Symbol | str | None


@dataclass
class Bound:
    """What was registered. Signatures and types are read later, when all names are known."""

    modules: dict[str, Symbol]
    classes: dict[Symbol, list[str]] = field(default_factory=dict)  # its C++ type, then its bases
    members: list[tuple[Symbol, list[Node]]] = field(default_factory=list)
    enum_values: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass
class Registration:
    """One run of one registering function."""

    bound: Bound
    functions: list[CppFunction]
    function: CppFunction
    variables: dict[str, Value]
    depth: int = 0

    def run(self) -> None:
        for node in outermost(self.function.body, ("declaration", "expression_statement")):
            if node.type == "declaration":
                self._declare(node)
            elif expression := parts(node):
                self._evaluate(expression[0])

    def _declare(self, node: Node) -> None:
        name = text(child(node, "declarator", "declarator"))
        value = child(node, "declarator", "value")
        if value and value.type == "argument_list":
            self.variables[name] = self._call(text(child(node, "type")), parts(value))
        else:
            self.variables[name] = self._evaluate(value)

    def _evaluate(self, node: Node | None) -> Value:
        match node and node.type:
            case "identifier":
                return self.variables.get(text(node))
            case "string_literal":
                return text(node).strip('"')
            case "qualified_identifier" if text(node).endswith("::name"):
                return text(node).split("::")[-2]  # an algorithm is named after its class
            case "parenthesized_expression" | "assignment_expression":
                return self._evaluate(parts(node)[0])
            case "binary_expression":
                left, right = map(self._evaluate, (child(node, "left"), child(node, "right")))
                return left + right if isinstance(left, str) and isinstance(right, str) else None
            case "call_expression" if node:
                return self._chain(node)
        return None

    def _chain(self, node: Node) -> Value:
        """`a.b(...).c(...)`, in a loop, since chains are hundreds of calls long."""
        calls = []
        while node.type == "call_expression" and (inner := child(node, "function", "argument")):
            calls.append((text(child(node, "function", "field")), parts(child(node, "arguments"))))
            node = inner
        if node.type == "call_expression":
            value = self._call(text(child(node, "function")), parts(child(node, "arguments")))
        else:
            value = self._evaluate(node)
        for method, arguments in reversed(calls):
            value = self._method(value, method, arguments) if isinstance(value, Symbol) else value
        return value

    def _call(self, callee: str, arguments: list[Node]) -> Value:
        values = [self._evaluate(node) for node in arguments]
        scope = values[0] if values else None
        if not isinstance(scope, Symbol):
            return None
        if short_name(callee) in _CLASS_MAKERS:
            return self._add_class(scope, callee, arguments, values[1] if values[1:] else None)
        function = self._find(callee)
        if function and self.depth < _MAX_DEPTH:
            variables = dict(zip(function.parameters, values, strict=False))
            Registration(self.bound, self.functions, function, variables, self.depth + 1).run()
        else:
            scope.open = True
        return None

    def _find(self, callee: str) -> CppFunction | None:
        first, *rest = callee.partition("<")[0].split("::")
        wanted = (*self.function.namespace_aliases.get(first, first).split("::"), *rest)
        for tail in (wanted[start:] for start in range(max(len(wanted) - 1, 1))):
            if found := [f for f in self.functions if f.name[-len(tail) :] == tail]:
                near = [f for f in found if f.name == (*self.function.name[:-1], *tail)]
                return (near or found)[0] if len(near or found) == 1 else None
        return None

    def _add_class(self, scope: Symbol, callee: str, arguments: list[Node], name: Value) -> Value:
        if not isinstance(name, str):
            scope.open = True
            return None
        cls, maker = scope.add(name, "class"), short_name(callee)
        cls.sealed = not any("dynamic_attr" in text(node) for node in arguments)
        self.bound.classes[cls] = [t.strip() for t in callee.partition("<")[2][:-1].split(",")]
        if not maker.startswith("class"):
            base = {"enum_": "enum.Enum", "bind_vector": "list"}.get(maker, "Exception")
            cls.bases = [ast.parse(base, mode="eval").body]
        return cls

    def _method(self, owner: Symbol, method: str, arguments: list[Node]) -> Value:
        name = self._evaluate(arguments[0]) if arguments else None
        if method == "export_values":
            self._export_values(owner)
        elif method == "def" and name is None:
            self._add_unnamed(owner, arguments)
        elif method.startswith(("def", "value", "attr")):
            if not isinstance(name, str):
                owner.open = True
            elif method == "def_submodule":
                return self._add_module(owner, name)
            else:
                self._add_member(owner, method, name, arguments[1:])
        return None if method == "attr" else owner

    def _add_unnamed(self, owner: Symbol, arguments: list[Node]) -> None:
        """A constructor, pickling support or an operator; else a name that is computed."""
        source = text(arguments[0]) if arguments else ""
        if re.match(r"\w+::init\b", source):
            self._add_member(owner, "def", "__init__", arguments)
        else:
            owner.open |= not re.search(r"::(pickle|self)\b", source)

    def _add_module(self, owner: Symbol, name: str) -> Symbol:
        module = owner.members.get(name) or owner.add(name, "module")
        module.module = module.path
        return self.bound.modules.setdefault(module.path, module)

    def _add_member(self, owner: Symbol, method: str, name: str, arguments: list[Node]) -> None:
        kind: Kind = "function" if method in ("def", "def_static") else "attribute"
        member = owner.members.get(name) or owner.add(name, kind)
        self.bound.members.append((member, arguments))
        if method == "value" and arguments and owner in self.bound.classes:
            key = (short_name(self.bound.classes[owner][0]), short_name(text(arguments[0])))
            self.bound.enum_values[key] = f"{owner.name}.{name}"

    def _export_values(self, enum: Symbol) -> None:
        path = enum.path.rpartition(".")[0]
        scopes = [*self.bound.modules.values(), *self.bound.classes]
        next(scope for scope in scopes if scope.path == path).members.update(enum.members)
