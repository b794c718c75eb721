"""Reads what the stand-ins need to know of a release's native half."""

import ast
import re
from collections.abc import Iterator

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api import model
from trtllm_gate.preflight.api.model import REQUIRED, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.signatures import signatures
from trtllm_gate.standins.declarations import (
    ATTENTION_BINDING,
    ATTENTION_OPERATOR,
    BINDINGS,
    Declared,
    Literal,
    Parameter,
)

_ATTENTION_CALLER = "tensorrt_llm._torch.attention_backend.trtllm"
_ATTENTION_CALLS = {ATTENTION_OPERATOR: ATTENTION_OPERATOR, "thop.attention": ATTENTION_BINDING}
_UNNAMED = re.compile(r"arg\d*")  # what a stub calls a parameter that has no name


def read_declarations(package: Package) -> dict[str, Declared]:
    """From the stubs or the binding source. Where those are silent, from the release's Python."""
    root = package.module(BINDINGS)
    found = dict(_declared(package, root)) if root else {}
    return dict(_mirrored(package)) | dict(_attention_calls(package)) | found


def _declared(package: Package, symbol: Symbol) -> Iterator[tuple[str, Declared]]:
    """A module or class and all that it holds, or a function."""
    if symbol.kind == "function":
        if overloads := _overloads(package, symbol):
            yield symbol.path, Declared(overloads=overloads)
    elif symbol.kind in ("module", "class"):
        members = {name: _member(package, symbol, name) for name in package.member_names(symbol)}
        public = sorted(name for name in members if not name.startswith("_"))
        attributes = [name for name in public if (it := members[name]) and it.kind == "attribute"]
        others = [name for name in public if name not in attributes]
        overloads = _overloads(package, symbol) if symbol.kind == "class" else []
        yield symbol.path, Declared(attributes, others, overloads, not symbol.open, symbol.sealed)
        for name in others:
            member = members[name]
            is_own = member and member.path == f"{symbol.path}.{name}"
            if member and is_own and (symbol.kind == "module" or member.kind == "class"):
                yield from _declared(package, member)


def _member(package: Package, owner: Symbol, name: str) -> Symbol | None:
    """A submodule is found by its file: stubs import it under a name that the wheel lacks."""
    path = f"{owner.path}.{name}"
    return package.module(path) if package.file_of(path) else package.member(owner, name)


def _overloads(package: Package, symbol: Symbol) -> list[list[Parameter]]:
    """Those that name all their parameters."""
    return [
        list(map(_parameter, signature.parameters))
        for signature in signatures(package, symbol)
        if signature.parameters
        and not signature.more_positional
        and not any(_UNNAMED.fullmatch(each.name) for each in signature.parameters)
    ]


def _parameter(read: model.Parameter) -> Parameter:
    if read.default is REQUIRED:
        return Parameter(read.name, required=True, positional=read.positional)
    if isinstance(read.default, Literal):
        return Parameter(read.name, default=read.default, positional=read.positional)
    return Parameter(read.name, expression=repr(read.default), positional=read.positional)


def _mirrored(package: Package) -> Iterator[tuple[str, Declared]]:
    """The release itself demands that some Python classes have every field of a binding."""
    if (module := package.module("tensorrt_llm.sampling_params")) and (
        params := package.member(module, "SamplingParams")
    ):
        yield f"{BINDINGS}.executor.SamplingConfig", _at_most(package, params)
    if module := package.module("tensorrt_llm.llmapi.llm_args"):
        for cls in module.members.values():
            for decorator in cls.node.decorator_list if cls.node else []:
                match decorator:
                    case ast.Call(
                        func=ast.Attribute(attr="mirror_pybind_fields"), args=[ast.Name(id=name)]
                    ) if name in module.members:
                        binding = ".".join(filter(None, module.members[name].target))
                        yield binding, _at_most(package, cls)


def _at_most(package: Package, mirror: Symbol) -> Declared:
    return Declared(sorted(package.member_names(mirror)), complete=False)


def _attention_calls(package: Package) -> Iterator[tuple[str, Declared]]:
    """The backend passes each argument by position, from a variable that has its name."""
    file = package.file_of(_ATTENTION_CALLER)
    source = package.files.read(file) if file else b""
    try:
        calls = list(syntax.calls(syntax.parse(source)))
    except syntax.PARSE_ERRORS:
        return  # the import of that file will tell
    for call in calls:
        if path := _ATTENTION_CALLS.get(ast.unparse(call.func)):
            names = [*map(_variable, call.args), *syntax.keywords(call)]
            parameters = [Parameter(name, required=True) for name in names]
            yield path, Declared(overloads=[parameters], complete=False)


def _variable(argument: ast.expr) -> str:
    """`name` for `self.name`, `int(name)` and `special if condition else name`."""
    match argument:
        case ast.IfExp(orelse=inner) | ast.Call(args=[inner]):
            return _variable(inner)
    return syntax.last_name(argument) or ast.unparse(argument)
