"""The flags and subcommands of a program that is written with click."""

import ast
import re
from typing import cast

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.command import SHARED_OPTIONS, Command, make_flag
from trtllm_gate.preflight.api.decorators import UNKNOWN, Declaration, declarations
from trtllm_gate.preflight.api.fields import evaluate
from trtllm_gate.preflight.api.model import Flag, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import constant, last_name
from trtllm_gate.util.release_files import PACKAGE

# A key that is taken out of the options before `LLM` sees them, or is declared as the server's own.
_OWN_KEY = re.compile(
    r"""(?:args\w*\.pop\(|pop\w*\(\s*\w*args\w*,|\byaml_key=)\s*["'](\w+)["']""",
)
_MERGES_OPTIONS = "update_llm_args_with_extra_dict"


def is_click(package: Package, main: Symbol) -> bool:
    kinds = {declared.kind for declared in declarations(package, main)}
    return isinstance(main.value, ast.Call) or bool(kinds & {"command", "group"})


def click_command(package: Package, symbol: Symbol) -> Command:
    command = Command({"--help": Flag(("--help",), nargs=0)}, abbreviations=False)
    for declared in declarations(package, symbol):
        command.positionals += declared.kind == "argument"
        if declared.kind == UNKNOWN or "params" in declared.keywords:
            command.complete = False
        elif declared.kind == "option":
            _add_option(package, declared, command)
    source = _source(package, symbol.module)
    command.own_options = _own_options(package, symbol.module)
    for name, node in _subcommands(symbol, source):
        found = package.resolve(node, symbol.module) or Symbol(last_name(node), "opaque")
        if found is not symbol:
            command.subcommands[name or _name(package, found)] = click_command(package, found)
    command.complete &= bool(symbol.definitions or command.subcommands)
    if "def resolve_command" in source:
        command.default = command.subcommands.get("serve")
    return command


def _source(package: Package, module: str) -> str:
    file = package.file_of(module)
    return package.files.read(file).decode(errors="replace") if file else ""


def _own_options(package: Package, module: str) -> frozenset[str]:
    """From the command's module, the helpers beside it, and the function that merges the YAML."""
    scope = package.module(module)
    aliases = [it for it in scope.members.values() if it.kind == "alias"] if scope else []
    imported = {it.target[0] for it in aliases} | {"{}.{}".format(*it.target) for it in aliases}
    helpers = [name for name in imported if name.startswith(f"{PACKAGE}.commands.")]
    sources = [_source(package, name) for name in (module, *helpers)]
    merge = package.resolve(ast.Name(_MERGES_OPTIONS), module)
    sources += map(ast.unparse, merge.definitions if merge else [])
    return frozenset(key for source in sources for key in _OWN_KEY.findall(source))


def _subcommands(group: Symbol, source: str) -> list[tuple[str, ast.expr]]:
    """From `Group(commands={...})`, or from `group.add_command(...)`. A name may be empty."""
    found: list[tuple[str, ast.expr]] = []
    if isinstance(table := syntax.keywords(group.value).get("commands"), ast.Dict):
        names = (str(constant(key) or "") for key in table.keys)
        found += zip(names, table.values, strict=True)
    added = rf"""(?m)^{group.name}\.add_command\(\s*([\w.]+)(?:,\s*(?:name=)?["']([\w-]+))?"""
    return found + [
        (name, ast.parse(function, mode="eval").body)
        for function, name in re.findall(added, source)
    ]


def _name(package: Package, function: Symbol) -> str:
    for declared in declarations(package, function):
        given = declared.args[0] if declared.args else declared.keywords.get("name")
        if declared.kind in ("command", "group") and given:
            return str(evaluate(package, *given))
    return function.name.replace("_", "-")


def _add_option(package: Package, option: Declaration, command: Command) -> None:
    spellings = [evaluate(package, *arg) for arg in option.args]
    declared = [it for it in spellings if isinstance(it, str) and it.startswith("-")]
    command.complete &= bool(declared) and all(isinstance(it, str) for it in spellings)
    names = tuple(name for spelling in declared for name in spelling.split("/"))
    wanted = option.keywords.keys() & {"is_flag", "count", "flag_value", *SHARED_OPTIONS}
    options = {key: evaluate(package, *option.keywords[key]) for key in wanted}
    is_switch = options.get("is_flag") is True or options.get("count") or "flag_value" in options
    if len(names) > len(declared) or (is_switch and options.get("is_flag") is not False):
        options["action"] = "store_true"
    kind, module = option.keywords.get("type", (None, ""))
    if isinstance(kind, ast.Call) and "Choice" in last_name(kind) and not kind.keywords:
        tables = [evaluate(package, arg, module) for arg in kind.args]  # choices, then aliases
        if all(isinstance(table, list | tuple | dict) for table in tables):
            options["choices"] = [choice for table in tables for choice in cast(list[str], table)]
    command.add(make_flag(names, options))
