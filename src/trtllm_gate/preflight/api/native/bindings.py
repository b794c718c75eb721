"""The modules under `tensorrt_llm.bindings`, from a tree's `cpp` folder."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from trtllm_gate.preflight.api.model import REQUIRED, CallSignature, Computed, Parameter, Symbol
from trtllm_gate.preflight.api.native import cpp
from trtllm_gate.preflight.api.native.cpp import Declarations, short_name
from trtllm_gate.preflight.api.native.registration import Bound, Registration
from trtllm_gate.preflight.api.package import BINDINGS
from trtllm_gate.preflight.syntax import child, parts, text
from trtllm_gate.util.release_files import read_file

_ENTRY_POINTS = ("PYBIND11_MODULE", "NB_MODULE")
_EXECUTOR = f"{BINDINGS}.executor"
_LISTS = ("vector", "deque", "list")
_NAME = re.compile(r'(?:\w+::)?arg(?:_v)?\(\s*"(\w+)"|"(\w+)"_a\b')
_LITERALS = {"true": True, "false": False, "nullptr": None, "nullopt": None, "none()": None}


def read_bindings(cpp_dir: Path) -> dict[str, Symbol]:
    """Empty if the tree has no binding module that we recognise."""
    folder = _binding_folder(cpp_dir)
    sources = sorted(folder.rglob("*.cpp"))
    functions = [function for path in sources for function in cpp.functions(cpp.parse(path))]
    entry = next((f for f in functions if f.name[-1] in _ENTRY_POINTS and f.parameters), None)
    if entry is None:
        return {}
    root = Symbol(BINDINGS, "module", BINDINGS)
    bound = Bound({BINDINGS: root})
    Registration(bound, functions, entry, {entry.parameters[-1]: root}).run()
    headers = [*cpp_dir.glob("include/tensorrt_llm/executor/*.h"), *folder.glob("executor/*.h")]
    _Linker(bound, cpp.read_declarations(sorted(headers))).link()
    return bound.modules


def _binding_folder(cpp_dir: Path) -> Path:
    """A tree that has both kinds names its default in CMake."""
    cmake, parent = cpp_dir / "CMakeLists.txt", cpp_dir / "tensorrt_llm"
    chosen = cmake.is_file() and re.search(rb'set\(BINDING_TYPE\s+"(\w+)"', read_file(cmake))
    if chosen:
        return parent / chosen[1].decode()
    return parent / ("nanobind" if (parent / "nanobind").is_dir() else "pybind")


@dataclass
class _Linker:
    """Fills in bases, signatures and types, which may refer to names that were bound later."""

    bound: Bound
    declarations: Declarations

    def link(self) -> None:
        by_type = {types[0]: cls for cls, types in self.bound.classes.items()}
        for cls, types in self.bound.classes.items():
            cls.bases += [_expression(by_type[t].path) for t in types[1:] if t in by_type]
        results = {short_name(t): c for t, c in by_type.items() if c.path.startswith(_EXECUTOR)}
        for member, nodes in self.bound.members:
            if member.kind == "function":
                member.native.append(_signature(nodes, self._value))
            if nodes and member.path.startswith(_EXECUTOR):
                member.annotations += self._types(nodes[0], results)

    def _value(self, source: str) -> object:
        owner, name = ["", *source.split("::")][-2:]
        if (owner, name) in self.bound.enum_values:
            return Computed(self.bound.enum_values[owner, name])
        constants = self.declarations.constants
        global_constant = constants.get(("", name), source) if owner.islower() else source
        return _literal(constants.get((owner, name), global_constant))

    def _types(self, target: Node, classes: dict[str, Symbol]) -> list[ast.expr]:
        """The declared types of the `&Class::member` that a binding points at."""
        pointer = re.search(r"&(?:\w+::)*(\w+)::(\w+)\b[^{]*$", text(target))
        declared = self.declarations.types.get((pointer[1], pointer[2]), []) if pointer else []
        found = []
        for words in map(self.declarations.identifiers, declared):
            depth = sum(word in _LISTS for word in words)
            paths = [classes[word].path for word in words if word in classes] or ["cpp.value"]
            found.append(_expression("list[" * depth + " | ".join(paths) + "]" * depth))
        return found


def _expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def _signature(arguments: list[Node], value_of: Callable[[str], object]) -> CallSignature:
    """Without annotations a binding takes no keywords, and we do not know how many values."""
    parameters, keyword_only = [], False
    for node in arguments:
        source = text(node)
        keyword_only |= short_name(source) == "kw_only()"
        if name := _NAME.match(source):
            given = [child(node, "right"), *parts(child(node, "arguments"))[1:]]
            default = next(filter(None, given), None)  # `arg("a") = 1`, or `arg_v("a", 1)`
            value = value_of(text(default)) if default else REQUIRED
            parameters.append(Parameter(name[1] or name[2], value, positional=not keyword_only))
    variadic = any(re.search(r"::k?w?args\b", text(node)) for node in arguments)
    named = tuple(parameters)
    return CallSignature(named, variadic or not named, "unknown" if variadic else "refused")


def _literal(source: str) -> object:
    """The Python value of a C++ literal, or else a `Computed` without namespaces."""
    plain = re.sub(r"\b[a-z_0-9]+::", "", " ".join(source.split())).replace("{}", "()")
    if plain in _LITERALS:
        return _LITERALS[plain]
    if plain in ("dict()", "list()"):
        return {} if plain == "dict()" else []
    number = re.fullmatch(r"(-?\d[\d.'e-]*)[fFuUlL]*", plain)
    try:
        return ast.literal_eval(number[1].replace("'", "") if number else plain)
    except (ValueError, SyntaxError, TypeError):
        return Computed(plain)
