"""Attributes of objects, and the objects that annotations stand for."""

import ast
from functools import reduce

from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.frame import Frame
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Value, Values, merged
from trtllm_gate.preflight.scan.uses import ALL_ERRORS, CALLED, Ref
from trtllm_gate.preflight.syntax import last_name

_CONTAINERS = {"list", "sequence", "iterable", "iterator", "set"}


class Members(Frame):
    def attribute(self, owners: Values, name: str, line: int) -> Values:
        if any(ref.step == "__version__" for ref in v.refs(owners)):
            return PROBE
        owners = v.without_probes(owners)
        return merged(*(self._member(owner, name, line, len(owners) == 1) for owner in owners))

    def _member(self, owner: Value, name: str, line: int, certain: bool) -> Values:
        match owner:
            case Ref():
                return self.use_name(Ref(name, owner), line, certain)
            case v.Scope():
                return owner.variables.get(name, UNKNOWN)
            case v.Class() if name in owner.attributes:
                return merged(*map(self._read_property, owner.attributes[name]))
            case v.Class(bases=bases) | v.Super(cls=v.Class(bases=bases)):
                inherited = (Ref(CALLED, base) if isinstance(base, Ref) else base for base in bases)
                return merged(*(self._member(b, name, line, False) for b in inherited)) or UNKNOWN
            case v.Foreign(name=module) if module:
                return (v.Foreign(f"{module}.{name}"),)
        return PROBE if isinstance(owner, v.Probe) else UNKNOWN

    def _read_property(self, value: Value) -> Values:
        if isinstance(value, v.Function) and any(
            last_name(decorator).endswith("property") for decorator in value.node.decorator_list
        ):
            return self.invoke(value, {})
        return (value,)

    def annotated(self, values: Values, annotation: ast.expr | None) -> Values:
        """What we traced, or else what the annotation says."""
        declared = self.declared(annotation)
        is_traced = values and not any(_is_vague(value) for value in values)
        return values if is_traced or not declared else declared

    def declared(self, annotation: ast.expr | None) -> Values:
        """The objects that an annotation stands for, if it names a class that we follow."""
        match annotation:
            case ast.Constant(value=str(name)) if all(map(str.isidentifier, name.split("."))):
                return self._declared_in_quotes(name, annotation.lineno)
            case ast.BinOp(left=left, right=right):
                return merged(self.declared(left), self.declared(right))
            case ast.Tuple(elts=elements):
                return merged(*map(self.declared, elements))
            case ast.Subscript(slice=inner) if last_name(annotation) in ("Optional", "Union"):
                return self.declared(inner)
            case ast.Subscript(slice=inner) if last_name(annotation).lower() in _CONTAINERS:
                return (v.Items([found]),) if (found := self.declared(inner)) else ()
            case ast.Name() | ast.Attribute():
                with self.branch(
                    self.handling(ALL_ERRORS) if self.scope.lazy_annotations else self.context
                ):
                    classes = self.evaluate(annotation)
                own = tuple(cls for cls in classes if isinstance(cls, v.Class))
                return own + tuple(Ref(CALLED, cls, declared=True) for cls in v.refs(classes))
        return ()

    def _declared_in_quotes(self, name: str, line: int) -> Values:
        first, *rest = name.split(".")
        roots = v.refs(self.scope.get(first) or ())
        classes = (reduce(lambda ref, step: Ref(step, ref), rest, root) for root in roots)
        return tuple(Ref(CALLED, cls, declared=True) for cls in classes)


def _is_vague(value: Value) -> bool:
    return isinstance(value, v.Foreign) or (isinstance(value, v.Items) and not value.elements)
