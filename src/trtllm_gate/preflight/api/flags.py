"""The options of the release's commands, from its calls of argparse or of click."""

import ast
from collections.abc import Iterator

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.click_commands import click_command, is_click
from trtllm_gate.preflight.api.command import SHARED_OPTIONS, Command, make_flag
from trtllm_gate.preflight.api.fields import evaluate, field_default
from trtllm_gate.preflight.api.model import Flag, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import constant, last_name
from trtllm_gate.util.release_files import PACKAGE

_PARSER_FACTORIES = ("ArgumentParser", "add_argument_group", "add_mutually_exclusive_group")


def read_command(package: Package, program: str) -> Command | None:
    """None for a release without this program."""
    module = package.module(f"{PACKAGE}.commands.{program.removeprefix('trtllm-')}")
    if module is None:
        return None
    main = package.member(module, "main")
    if main and is_click(package, main):
        return click_command(package, main)
    command = Command()
    seen: set[Symbol] = set()
    for function in list(module.members.values()):
        if any(last_name(call) == "ArgumentParser" for call in _calls(function)):
            _read_function(package, function, command, seen)
    command.complete &= bool(command.flags)
    command.add(Flag(("--help", "-h"), nargs=0))
    return command


def _calls(function: Symbol) -> Iterator[ast.Call]:
    return (call for node in function.definitions for call in syntax.calls(node))


def _read_function(package: Package, function: Symbol, command: Command, seen: set[Symbol]) -> None:
    seen.add(function)
    parsers = _parser_variables(function)
    for call in _calls(function):
        if last_name(call) == "add_argument":
            _read_argument(package, call, function, command)
        elif constant(syntax.keywords(call).get("allow_abbrev")) is False:
            command.abbreviations = False
        elif any(last_name(arg) in parsers for arg in call.args if isinstance(arg, ast.Name)):
            helper = package.resolve(call.func, function.module)
            command.complete &= bool(helper and helper.definitions)
            if helper and helper not in seen:
                _read_function(package, helper, command, seen)


def _parser_variables(function: Symbol) -> set[str]:
    nodes = [node for definition in function.definitions for node in ast.walk(definition)]
    assigned = (node for node in nodes if isinstance(node, ast.Assign))
    made = (node for node in assigned if last_name(node.value) in _PARSER_FACTORIES)
    received = (n.arg for n in nodes if isinstance(n, ast.arg) and "parser" in n.arg)
    return {*(last_name(node.targets[0]) for node in made), *received}


def _read_argument(package: Package, call: ast.Call, function: Symbol, command: Command) -> None:
    names = tuple(name for name in map(constant, call.args) if isinstance(name, str))
    if names:
        given = syntax.keywords(call)
        wanted = given.keys() & {"action", "choices", *SHARED_OPTIONS}
        options = {key: evaluate(package, given[key], function.module) for key in wanted}
        command.add(make_flag(names, options))
        return
    generated = list(_plugin_flags(package, function))
    command.complete &= bool(generated)
    for flag in generated:
        command.add(flag)


def _plugin_flags(package: Package, function: Symbol) -> Iterator[Flag]:
    """Each field of `PluginConfig` that `cli_plugin_args` lists becomes a flag."""
    config = package.resolve(ast.Name("PluginConfig"), function.module)
    listed = evaluate(package, ast.Name("cli_plugin_args"), function.module)
    # The generator compares some fields by name, to keep None as their default.
    nodes = (node for definition in function.definitions for node in ast.walk(definition))
    compared = {constant(node.comparators[0]) for node in nodes if isinstance(node, ast.Compare)}
    if config and isinstance(listed, list):
        for name in listed:
            if (member := config.members.get(name)) and member.annotations:
                yield _plugin_flag(package, member, keeps_none=name in compared)


def _plugin_flag(package: Package, member: Symbol, keeps_none: bool) -> Flag:
    names, default = (f"--{member.name}",), field_default(package, member.value, member.module)
    if syntax.is_name(member.annotations[0], "bool"):
        return Flag(names, 1, ("enable", "disable"), "enable" if default else "disable")
    if dtypes := _plugin_dtypes(package, member):
        choices = tuple(dict.fromkeys(str(dtype or "disable") for dtype in dtypes))
        return Flag(names, 1, choices, default if keeps_none else default or "disable")
    return Flag(names, default=default)


def _plugin_dtypes(package: Package, member: Symbol) -> list[object]:
    """From the field's `Literal` type, or from the tables that came before those."""
    annotation, module = member.annotations[0], member.module
    optional = isinstance(annotation, ast.Subscript) and last_name(annotation) == "Optional"
    inner = annotation.slice if optional and isinstance(annotation, ast.Subscript) else annotation
    if syntax.is_name(inner, "str"):
        table = evaluate(package, ast.Name("PLUGIN_DTYPE_OPTIONS_MAP"), module)
        usual = evaluate(package, ast.Name("DEFAULT_PLUGIN_DTYPE_OPTIONS"), module)
        dtypes = table.get(member.name, usual) if isinstance(table, dict) else usual
        return dtypes if isinstance(dtypes, list) else []
    alias = package.resolve(inner, module)
    literal = alias.value if alias else inner
    if literal is None or last_name(literal) != "Literal":
        return []
    values: list[object] = [n.value for n in ast.walk(literal) if isinstance(n, ast.Constant)]
    return [*values, None] if optional else values
