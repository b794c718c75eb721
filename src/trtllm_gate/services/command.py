"""A team's `trtllm-serve` command, as it was pasted from a deployment."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from trtllm_gate.services.shell_words import Word, split_commands
from trtllm_gate.util.errors import InputError

PROGRAM = "trtllm-serve"
OPTIONS_FLAGS = ("extra_llm_api_options", "config")
ADDRESS_FLAGS = ("host", "port")

_MODULE = "tensorrt_llm.commands.serve"
_OTHER_SUBCOMMANDS = ("disaggregated", "disaggregated_mpi_worker", "mm_embedding_serve")
_ASSIGNMENT = re.compile(r"(?:--env=)?([A-Z_][A-Z0-9_]*|[a-z]+_proxy)=(.*)", re.DOTALL)
_JSON_LIST = re.compile(r"\s*(?:CMD|ENTRYPOINT|command:)?\s*(\[\s*\".*\])\s*", re.DOTALL)
# These stand before a program, and are no launcher. `$` is a shell's prompt.
_NO_LAUNCHER = re.compile(r"exec|env|nohup|CMD|ENTRYPOINT|\$|-.|\S*python[\d.]*|.*=.*", re.DOTALL)
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|KEY)$")
_PATH_NAME = re.compile(r"(PATH|HOME|DIR|CACHE|DEVICES|PROXY)$", re.IGNORECASE)
# These do nothing to the server, so they may stand before or after its command.
_HARMLESS = ("cd", "set", "source", ".", "tee", "wait", "echo", "sleep", "ulimit", "mkdir")
# Only the release knows which flags take no value. This matters only just before the model.
_SWITCH = re.compile(r"trust_remote_code|grpc|(enable|disable|no|fail_fast)[_-].*")


@dataclass(frozen=True)
class Flag:
    name: str  # as it was written, without the dashes
    value: str | None = None

    @property
    def words(self) -> list[str]:
        return [f"--{self.name}"] if self.value is None else [f"--{self.name}", self.value]


@dataclass(frozen=True)
class ServeCommand:
    model: str
    flags: tuple[Flag, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    launcher: str = ""
    """The program that starts it, such as mpirun or docker."""

    def value_of(self, *names: str) -> str | None:
        """The last one counts, as it does for the server."""
        return next((flag.value for flag in reversed(self.flags) if flag.name in names), None)


def parse_command(pasted: str | Sequence[str]) -> ServeCommand:
    """`pasted` is a shell's command line, or a list of words as a container's `command` has it."""
    if not isinstance(pasted, str):
        return _parse_script([[Word(text, "$(" not in text) for text in pasted]])
    if listed := _JSON_LIST.fullmatch(pasted):
        with suppress(ValueError):
            return parse_command([str(word) for word in json.loads(listed[1])])
    return _parse_script(split_commands(pasted))


def _parse_script(commands: list[list[Word]]) -> ServeCommand:
    commands = [inner for command in commands if command for inner in _unwrapped(command)]
    servers = [(words, at) for words in commands if (at := _program_at(words)) is not None]
    if len(servers) != 1:
        raise InputError(f"it must start {PROGRAM} once, and does so {len(servers)} times")
    (words, at), assignments = servers[0], []
    for command in commands:
        if command is words:
            assignments += words[:at]
        elif all(_ASSIGNMENT.fullmatch(it.text) or it.text == "export" for it in command):
            assignments += command
        elif command[0].text not in _HARMLESS:
            raise InputError(f"it also runs {command[0].text!r}; give only the server's command")
    launchers = [word.text for word in words[:at] if not _NO_LAUNCHER.fullmatch(word.text)]
    if at and words[at - 1].text == "--entrypoint":
        raise InputError(f"leave out the container's command, and begin with `{PROGRAM} MODEL`")
    model, flags = _arguments(words[at + 1 :])
    launcher = PurePath(launchers[0]).name if launchers else ""
    return ServeCommand(model, flags, _variables(assignments), launcher)


def _unwrapped(words: list[Word]) -> list[list[Word]]:
    """The commands inside a `bash -c "..."`, or else the command itself."""
    if len(words) > 2 and re.fullmatch(r"-\w*c", words[-2].text) and " " in words[-1].text:
        assignments = [word for word in words if _ASSIGNMENT.fullmatch(word.text)]
        outer = [word for word in assignments if word is not words[-1]]
        return [it for it in (outer, *split_commands(words[-1].text)) if it]
    return [words]


def _program_at(words: list[Word]) -> int | None:
    """The last mention counts, since containers and jobs are often named after the program."""
    if words[0].text in _HARMLESS:
        return None
    names = [PurePath(word.text).name for word in words]
    return next((at for at in reversed(range(len(words))) if names[at] in (PROGRAM, _MODULE)), None)


def _variables(words: list[Word]) -> tuple[tuple[str, str], ...]:
    """A secret or a path that comes from the shell is left to the gate's own environment."""
    variables = {}
    for word in words:
        if match := _ASSIGNMENT.fullmatch(word.text):
            name, value = match.groups()
            if word.is_literal:
                variables[name] = value
            elif not (_SECRET_NAME.search(name) or _PATH_NAME.search(name)):
                raise _only_a_shell_knows(f"the value of {name}")
    return tuple(variables.items())


def _arguments(words: list[Word]) -> tuple[str, tuple[Flag, ...]]:
    if words and words[0].text in _OTHER_SUBCOMMANDS:
        raise InputError(f"`{PROGRAM} {words[0].text}` cannot be gated; give one plain server")
    flags: list[Flag] = []
    models: list[str] = []
    for word in words[1:] if words and words[0].text == "serve" else words:
        if word.text.startswith("--"):
            name, equals, value = word.text[2:].partition("=")
            flags.append(Flag(name, value if equals else None))
            what = f"--{name}"
        elif re.match(r"-[A-Za-z]", word.text):
            raise InputError(f"{word.text.partition('=')[0]} needs two dashes")
        elif flags and flags[-1].value is None and not _is_model(word, flags[-1], models):
            flags[-1] = Flag(flags[-1].name, word.text)
            what = f"--{flags[-1].name}"
        else:
            models.append(word.text)
            what = "the model, or an argument after it"
        if not word.is_literal and what[2:] not in ADDRESS_FLAGS:
            raise _only_a_shell_knows(what)
    if len(models) != 1:
        raise InputError(f"{PROGRAM} takes one model, and {len(models)} words here are no flag's")
    return models[0], tuple(flags)


def _is_model(word: Word, flag: Flag, models: list[str]) -> bool:
    is_truth = word.text.lower() in ("true", "false")
    return not models and not is_truth and _SWITCH.fullmatch(flag.name) is not None


def _only_a_shell_knows(what: str) -> InputError:
    return InputError(f"only a shell knows {what}, and the gate runs none; write the value out")
