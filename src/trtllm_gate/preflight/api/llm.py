"""What is special about `LLM`: its backend, and the class that receives its keywords."""

import ast

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.model import FunctionNode, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.util.release_files import PACKAGE

_MODULES = (f"{PACKAGE}.llmapi.llm", f"{PACKAGE}.hlapi.llm")
_ARGUMENTS = {"pytorch": ("TorchLlmArgs", "LlmArgs"), "tensorrt": ("TrtLlmArgs", "LlmArgs")}


def backend(package: Package, cls: Symbol) -> str | None:
    """The backend that `cls` runs on by default, or None if it is not an `LLM`."""
    lineage = package.lineage(cls)
    home = next((c.module for c in lineage if c.module in _MODULES and c.name[-3:] == "LLM"), None)
    if home is None:
        return None
    constructors = (c.members["__init__"].definitions for c in lineage if "__init__" in c.members)
    chosen = (_chosen_backend(node) for nodes in constructors for node in nodes)
    has_engines = _first(package, home, "TrtLlmArgs") or not _first(package, home, "TorchLlmArgs")
    return next(filter(None, chosen), "tensorrt" if has_engines else "pytorch")


def arguments_class(package: Package, cls: Symbol, module: str) -> Symbol | None:
    """Where the constructor in `module` sends the keywords of `cls`, if that is an `LLM`."""
    names = _ARGUMENTS.get(backend(package, cls) or "", ()) if module in _MODULES else ()
    return _first(package, module, *names)


def _first(package: Package, module: str, *names: str) -> Symbol | None:
    found = (package.resolve(ast.Name(name), module) for name in names)
    return next((symbol for symbol in found if symbol and symbol.kind == "class"), None)


def _chosen_backend(constructor: FunctionNode) -> str | None:
    for node in ast.walk(constructor):
        match node:
            case (
                ast.Call(args=[ast.Constant(value="backend"), ast.Constant(value=str(name))])
                | ast.keyword(arg="backend", value=ast.Constant(value=str(name)))
            ):
                return name
            case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value="backend"))]):
                return str(syntax.constant(node.value) or "") or None
    return None
