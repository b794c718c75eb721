"""Makes our classes agree with what one release declares: no more, no less, and its defaults."""

from typing import Any

from trtllm_gate.standins import stubs
from trtllm_gate.standins.bindings.enums import NativeEnum
from trtllm_gate.standins.bindings.struct import Field, NewField, Struct
from trtllm_gate.standins.declarations import BINDINGS, Declarations, Declared, Parameter


def fit_modules(declarations: Declarations) -> None:
    """Fit all that has been provided under `tensorrt_llm.bindings`."""
    for module in stubs.modules_under(BINDINGS):
        _fit_members(module, module.__name__, declarations)
        if declared := declarations.get(module.__name__):
            module.leave_out(declared.lacks)


def _fit_members(owner: object, path: str, declarations: Declarations) -> None:
    for name, member in list(vars(owner).items()):
        is_ours = isinstance(member, type) and issubclass(member, Struct | NativeEnum)
        if is_ours and (declared := declarations.get(f"{path}.{name}")):
            fit(member, declared)
            _fit_members(member, f"{path}.{name}", declarations)


def fit(cls: type[Struct] | type[NativeEnum], declared: Declared) -> None:
    if issubclass(cls, NativeEnum):
        _fit_enum(cls, declared)
    elif declared.complete:
        _fit_struct(cls, declared)
    else:
        _show_only(cls, declared.attributes)


def fit_arguments(cls: type[Struct], owner: Declared | None) -> None:
    """For a class that only holds the arguments of `owner`'s constructor."""
    if owner and owner.overloads:
        _fit_struct(cls, Declared(overloads=owner.overloads))


def _fit_enum(cls: type[NativeEnum], declared: Declared) -> None:
    ours = set(cls.__members__)
    cls.__absent__ = frozenset(filter(declared.lacks, ours))
    cls.__declared__ = declared
    for name in set(declared.attributes) - ours - set(dir(cls)) - {"name", "value"}:
        setattr(cls, name, stubs.stub(f"{cls.__name__}.{name}"))


def _fit_struct(cls: type[Struct], declared: Declared) -> None:
    has_own_constructor = "__init__" in vars(cls)
    cls.__overloads__ = [] if has_own_constructor else declared.overloads
    cls.__sealed__ = declared.sealed
    parameters = {each.name: each for overload in cls.__overloads__ for each in overload}
    # Some classes are bound with neither named arguments nor attributes, which tells nothing.
    if cls.__overloads__ or declared.attributes:
        cls.__absent__ = frozenset(cls.__fields__.keys() - parameters - set(declared.attributes))
    for name in {*parameters, *declared.attributes}:
        parameter = parameters.get(name, Parameter(name, required=True))
        if name in cls.__fields__:
            _take_default(cls.__fields__[name], parameter)
        elif not hasattr(cls, name):
            cls.__new_fields__[name] = NewField(parameter)
            if name in declared.attributes:
                setattr(cls, name, cls.__new_fields__[name])
    _show_only(cls, declared.attributes)


def _take_default(field: Field, parameter: Parameter) -> None:
    if isinstance(field.default, NativeEnum):
        member = parameter.expression.rpartition(".")[2]
        field.default = type(field.default).__members__.get(member, field.default)
    elif not (parameter.required or parameter.expression):
        field.default = parameter.default
        if parameter.default is None and field.kind is not Any:
            field.kind |= None


def _show_only(cls: type[Struct], attributes: list[str]) -> None:
    """The release lists a class's fields with `dir()`, and the suite asks with `hasattr`."""
    for name in cls.__fields__.keys() & vars(cls).keys() - set(attributes):
        delattr(cls, name)
