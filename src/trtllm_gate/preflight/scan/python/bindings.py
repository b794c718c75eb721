"""What gives names their values: imports, assignments and definitions."""

import ast

from trtllm_gate.preflight.api.model import FunctionNode
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.calls import Calls
from trtllm_gate.preflight.scan.python.values import UNKNOWN, Values, merged
from trtllm_gate.preflight.scan.uses import Ref
from trtllm_gate.preflight.sources.files import PACKAGE
from trtllm_gate.preflight.syntax import last_name


class Bindings(Calls):
    def bind(self, target: ast.expr, values: Values) -> None:
        match target:
            case ast.Name(id=name):
                self.scope.variables[name] = values
            case ast.Attribute(value=owner, attr=name):
                self._set_attribute(self.evaluate(owner), name, values, target.lineno)
            case ast.Subscript(value=owner, slice=index):
                key = v.only_text(self.evaluate(index))
                for entries in (x for x in self.evaluate(owner) if isinstance(x, v.Entries)):
                    self.put(entries, key, values, target.lineno, certain=not self.conditional)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                for each, found in zip(targets, _unpacked(values, len(targets)), strict=True):
                    self.bind(each, found)
            case ast.Starred(value=inner):
                self.bind(inner, UNKNOWN)

    def _set_attribute(self, owners: Values, name: str, values: Values, line: int) -> None:
        for owner in owners:
            if isinstance(owner, Ref):
                self.use_name(Ref(name, owner), line, len(owners) == 1, assigned=True)
            elif isinstance(owner, v.Class):
                owner.attributes[name] = merged(owner.attributes.get(name, ()), values)

    def augment(self, node: ast.AugAssign) -> None:
        old, new = self.evaluate(node.target), self.evaluate(node.value)
        lists = [value for value in old if isinstance(value, v.Items)]
        dicts = [value for value in old if isinstance(value, v.Entries)]
        for items in lists:
            self.extend(items, new)
        for entries in dicts:
            self.update(entries, new, certain=not self.conditional)
        if not lists and not dicts:
            is_sum = isinstance(node.op, ast.Add)
            self.bind(node.target, self.added(old, new, node.lineno) if is_sum else UNKNOWN)

    def import_modules(self, node: ast.Import) -> None:
        for alias in node.names:
            top, (parent, _, last) = alias.name.partition(".")[0], alias.name.rpartition(".")
            if top != PACKAGE:
                found = self._other_module(alias.name if alias.asname else top)
            else:
                self.use_name(Ref(alias.name), alias.lineno, imported=True)
                found = (Ref(last, Ref(parent)) if alias.asname and parent else Ref(top),)
            self.scope.variables[alias.asname or top] = found

    def import_names(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        is_ours = module.partition(".")[0] == PACKAGE
        if is_ours:
            self.use_name(Ref(module), node.lineno, imported=True)
        for alias in node.names:
            if alias.name == "*":
                self._import_all(module, is_ours)
            elif is_ours:
                found = self.use_name(Ref(alias.name, Ref(module)), alias.lineno, imported=True)
                self.scope.variables[alias.asname or alias.name] = found
            else:
                self.scope.lazy_annotations |= (module, alias.name) == ("__future__", "annotations")
                self.scope.variables[alias.asname or alias.name] = self._other_name(module, alias)

    def _import_all(self, module: str, is_ours: bool) -> None:
        if is_ours:
            self.scope.star_imports.append(module)
        elif other := self.shared.find_module(self.scope.start.file, module):
            self.scope.variables.update(other.variables)

    def _other_module(self, name: str) -> Values:
        return (self.shared.find_module(self.scope.start.file, name) or v.Foreign(name),)

    def _other_name(self, module: str, alias: ast.alias) -> Values:
        other = self.shared.find_module(self.scope.start.file, module)
        if other and alias.name in other.variables:
            return other.variables[alias.name]
        return self._other_module(f"{module}{'' if module.endswith('.') else '.'}{alias.name}")

    def define_function(self, node: FunctionNode, owner: v.Class | None = None) -> v.Function:
        for expression in (*node.decorator_list, *node.args.defaults, *node.args.kw_defaults):
            if expression:
                self.evaluate(expression)
        function = v.Function(node, self.scope, owner)
        self.shared.defined.setdefault(node, (function, self.context))
        if "fixture" in map(last_name, node.decorator_list):
            self.shared.fixtures.setdefault(node.name, []).append(function)
        return function


def _unpacked(values: Values, count: int) -> list[Values]:
    rows = [x.elements if isinstance(x, v.Items) else [] for x in values]
    fitting = [row if len(row) == count else [UNKNOWN] * count for row in rows]
    return [merged(*(row[n] for row in fitting)) for n in range(count)]
