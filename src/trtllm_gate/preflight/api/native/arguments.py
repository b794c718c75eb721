"""The signature that the `arg("name") = default` annotations of a binding declare."""

import ast
import re
from collections.abc import Callable

from tree_sitter import Node

from trtllm_gate.preflight.api.model import REQUIRED, CallSignature, Computed, Parameter
from trtllm_gate.preflight.api.native.cpp import short_name
from trtllm_gate.preflight.trees import child, parts, text

_NAME = re.compile(r'(?:\w+::)?arg(?:_v)?\(\s*"(\w+)"|"(\w+)"_a\b')
_LITERALS = {"true": True, "false": False, "nullptr": None, "nullopt": None, "none()": None}


def signature(arguments: list[Node], value_of: Callable[[str], object]) -> CallSignature:
    """Without annotations a binding takes no keywords, and we do not know how many values."""
    parameters, keyword_only = [], False
    for node in arguments:
        source = text(node)
        keyword_only |= short_name(source) == "kw_only()"
        if name := _NAME.match(source):
            default = _default(node)
            value = value_of(text(default)) if default else REQUIRED
            parameters.append(Parameter(name[1] or name[2], value, positional=not keyword_only))
    variadic = any(re.search(r"::k?w?args\b", text(node)) for node in arguments)
    others = CallSignature(other_keywords="unknown" if variadic else "refused").other_keywords
    return CallSignature(tuple(parameters), variadic or not parameters, others)


def literal(cpp: str) -> object:
    """The Python value of a C++ literal, or else a `Computed` without namespaces."""
    plain = re.sub(r"\b[a-z_0-9]+::", "", " ".join(cpp.split())).replace("{}", "()")
    if plain in _LITERALS:
        return _LITERALS[plain]
    if plain in ("dict()", "list()"):
        return {} if plain == "dict()" else []
    number = re.fullmatch(r"(-?\d[\d.'e-]*)[fFuUlL]*", plain)
    try:
        return ast.literal_eval(number[1].replace("'", "") if number else plain)
    except (ValueError, SyntaxError, TypeError):
        return Computed(plain)


def _default(node: Node) -> Node | None:
    if node.type == "assignment_expression":
        return child(node, "right")
    given = parts(child(node, "arguments"))
    return given[1] if len(given) > 1 else None
