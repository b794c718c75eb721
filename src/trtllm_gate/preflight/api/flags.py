"""The options of the release's commands, from its calls of argparse or of click."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from trtllm_gate.preflight import syntax
from trtllm_gate.preflight.api.fields import evaluate, field_default
from trtllm_gate.preflight.api.model import Flag, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.syntax import constant, last_name
from trtllm_gate.util.release_files import PACKAGE

_SWITCHES = {"store_true": False, "store_false": True, "store_const": None, "count": None}
_SHARED_OPTIONS = {"nargs", "default", "required"}  # of argparse and click
_CLICK_DECORATOR = re.compile(r"command|group|option|argument|pass_\w+|staticmethod")
_PARSER_FACTORIES = ("ArgumentParser", "add_argument_group", "add_mutually_exclusive_group")


@dataclass
class Command:
    """`flags` has an entry for each spelling. It is `complete` unless some could not be read."""

    flags: dict[str, Flag] = field(default_factory=dict)
    complete: bool = True
    abbreviations: bool = True
    positionals: int = 0
    subcommands: dict[str, "Command"] = field(default_factory=dict)
    default: "Command | None" = None  # the subcommand that runs if none is named
    own_options: frozenset[str] = frozenset()  # keys of its YAML that it does not pass on to `LLM`

    def add(self, flag: Flag) -> None:
        self.flags.update(dict.fromkeys(flag.names, flag))


def read_command(package: Package, program: str) -> Command | None:
    """None for a release without this program."""
    module = package.module(f"{PACKAGE}.commands.{program.removeprefix('trtllm-')}")
    if module is None:
        return None
    main = module.members.get("main")
    if main and (isinstance(main.value, ast.Call) or _click_calls(main, "command", "group")):
        return _click_command(package, main)
    command = Command()
    seen: set[Symbol] = set()
    for function in list(module.members.values()):
        if any(last_name(call) == "ArgumentParser" for call in _calls(function)):
            _read_function(package, function, command, seen)
    command.complete &= bool(command.flags)
    command.add(Flag(("--help", "-h"), nargs=0))
    return command


def _click_command(package: Package, symbol: Symbol) -> Command:
    command = Command({"--help": Flag(("--help",), nargs=0)}, abbreviations=False)
    command.positionals = len(_click_calls(symbol, "argument"))
    decorators = {last_name(d) for node in symbol.definitions for d in node.decorator_list}
    command.complete = all(map(_CLICK_DECORATOR.fullmatch, decorators))
    for call in _click_calls(symbol, "option"):
        command.add(_click_flag(package, call, symbol.module))
    source = package.files.read(package.file_of(symbol.module) or "").decode(errors="replace")
    command.own_options = frozenset(re.findall(r'args\.pop\("(\w+)"', source))
    for name, node in _subcommands(symbol, source):
        if (found := package.resolve(node, symbol.module)) and found is not symbol:
            for call in _click_calls(found, "command", "group"):
                name = name or constant([*call.args, syntax.keywords(call).get("name")][0])
            name = name or found.name.replace("_", "-")
            command.subcommands[str(name)] = _click_command(package, found)
    if "def resolve_command" in source:
        command.default = command.subcommands.get("serve")
    return command


def _click_calls(function: Symbol, *names: str) -> list[ast.Call]:
    decorators = (d for node in function.definitions for d in node.decorator_list)
    return [d for d in decorators if isinstance(d, ast.Call) and last_name(d) in names]


def _subcommands(group: Symbol, source: str) -> list[tuple[object, ast.expr]]:
    """From `Group(commands={...})`, or from `group.add_command(...)`."""
    if isinstance(table := syntax.keywords(group.value).get("commands"), ast.Dict):
        return list(zip(map(constant, table.keys), table.values, strict=True))
    added = re.findall(rf"^{group.name}\.add_command\(\s*([\w.]+)", source, re.MULTILINE)
    return [(None, ast.parse(name, mode="eval").body) for name in added]


def _click_flag(package: Package, call: ast.Call, module: str) -> Flag:
    declared = [name for name in map(constant, call.args) if str(name).startswith("-")]
    names = tuple(name for spelling in declared for name in str(spelling).split("/"))
    given = syntax.keywords(call)
    options = {k: evaluate(package, given[k], module) for k in given.keys() & _SHARED_OPTIONS}
    if constant(given.get("is_flag")) or len(names) > len(declared):
        options["action"] = "store_true"
    kind = given.get("type")
    if isinstance(kind, ast.Call) and "Choice" in last_name(kind) and not kind.keywords:
        tables = [evaluate(package, arg, module) for arg in kind.args]  # choices, then aliases
        if all(isinstance(table, list | tuple | dict) for table in tables):
            options["choices"] = [choice for table in tables for choice in cast(list[str], table)]
    return _flag(names, options)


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
        wanted = given.keys() & {"action", "choices", *_SHARED_OPTIONS}
        command.add(_flag(names, {k: evaluate(package, given[k], function.module) for k in wanted}))
        return
    generated = list(_plugin_flags(package, function))
    command.complete &= bool(generated)
    for flag in generated:
        command.add(flag)


def _flag(names: tuple[str, ...], options: dict[str, object]) -> Flag:
    action = str(options.get("action"))
    nargs, choices = options.get("nargs"), options.get("choices")
    return Flag(
        names,
        nargs=0 if action in _SWITCHES else nargs if isinstance(nargs, int | str) else 1,
        choices=tuple(map(str, choices)) if isinstance(choices, list | tuple | dict) else None,
        default=options.get("default", _SWITCHES.get(action)),
        required=options.get("required") is True,
    )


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
