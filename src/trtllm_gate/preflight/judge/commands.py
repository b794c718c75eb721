"""Command lines, read as argparse and click would read them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from trtllm_gate.preflight.api.command import Command
from trtllm_gate.preflight.api.model import Flag
from trtllm_gate.preflight.judge import values
from trtllm_gate.preflight.judge.objections import Objection, Result, compare, default_change
from trtllm_gate.preflight.judge.renames import likely_name
from trtllm_gate.preflight.judge.routes import Routes
from trtllm_gate.preflight.report import Kind, UpgradeFinding
from trtllm_gate.preflight.scan.commands import program
from trtllm_gate.preflight.scan.uses import HOLE, CommandUse, Keyword, Unread, Unresolved, Word

_IS_FLAG = re.compile(r"--?[A-Za-z_\ufffc]")
_SEVERAL = re.compile(rf"{HOLE}(@|\w*(args|flags|opts|options))$", re.IGNORECASE)
_VALUE_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}


def judge_command(use: CommandUse, old: Routes, new: Routes) -> Iterator[Result]:
    before = _parse(use, old)
    after = _Parse(use, before.name, new.command(before.name), before.flags)
    yield from compare(before.objections, after.objections)
    yield from after.unresolved
    if not after.flags or "--help" in after.given:
        return
    if before.flags:
        yield from _default_changes(before, after)
    if options := after.llm_options:
        yield from values.judge_options(options, old, new, (before.backend, after.backend))


def refusals(use: CommandUse, routes: Routes) -> tuple[list[Objection], list[Unresolved]]:
    """What one release says of a line and its options, and what could not be checked."""
    parse = _parse(use, routes)
    objections, notes = values.refusals(parse.llm_options, routes, parse.backend)
    return parse.objections + objections, [*parse.unresolved, *notes]


def effective_settings(use: CommandUse, routes: Routes) -> tuple[dict[str, Keyword], str]:
    """The line's flags by every spelling, its keys by their dotted names, and its backend.

    A flag that is left at its default has no name.
    """
    parse = _parse(use, routes)
    found = {n: Keyword("", use.command.place, str(f.default)) for n, f in parse.flags.items()}
    for word in use.arguments:
        if flag := parse.flags.get(name := word.text.partition("=")[0]):
            found |= dict.fromkeys(flag.names, Keyword(name, word.place, parse.given.get(name)))
    for option in use.options:
        found[option.name] = option
        found |= {f"{option.name}.{inner.name}": inner for inner in option.nested}
    return found, parse.backend


def _parse(use: CommandUse, routes: Routes) -> "_Parse":
    name = program(use.command.text) or ""
    return _Parse(use, name, routes.command(name), {})


def _default_changes(before: "_Parse", after: "_Parse") -> Iterator[Result]:
    place = after.use.command.place
    if before.backend != after.backend and "--backend" not in after.given:
        message = f"the backend changes from {before.backend} to {after.backend}"
        yield UpgradeFinding(place, "--backend", "backend", message)
    for name, flag in after.flags.items() if not after.unresolved else ():
        old = before.flags.get(name)
        if old and old.nargs == flag.nargs and name not in (*after.given, "--backend"):
            yield from default_change(place, flag.names[0], old.default, flag.default)


@dataclass
class _Parse:
    """One line on one release. `earlier` has the baseline's flags, for guessing at new names."""

    use: CommandUse
    name: str
    command: Command | None
    earlier: dict[str, Flag]
    flags: dict[str, Flag] = field(default_factory=dict)  # of the command and its subcommand
    given: dict[str, str] = field(default_factory=dict)
    positional: list[Word] = field(default_factory=list)
    own_options: frozenset[str] = frozenset()
    objections: list[Objection] = field(default_factory=list)
    unresolved: list[Unresolved] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.command is None:
            self._refuse(self.use.command, self.name, "removed", "the release has no such command")
            return
        self._read(self.command, list(self.use.arguments))
        if not (self.unresolved or self.use.partial or "--help" in self.given):
            for name in {f.names[0] for f in self.flags.values() if f.required} - set(self.given):
                self._refuse(self.use.command, name, "required", "required")
        for model in self.positional if self.backend == "pytorch" else []:
            if values.is_engine(model.text, model.place):
                message = "this model is an engine, and the pytorch backend cannot load one"
                self._refuse(self.use.command, "--backend", "backend", message)

    @property
    def llm_options(self) -> tuple[Keyword, ...]:
        return tuple(it for it in self.use.options if it.name not in self.own_options)

    @property
    def backend(self) -> str:
        """The YAML overrides the flag. Releases without the flag have only engines."""
        default = self.flags["--backend"].default if "--backend" in self.flags else None
        in_yaml = (option.text for option in self.use.options if option.name == "backend")
        chosen = next(in_yaml, None) or self.given.get("--backend") or default
        return "tensorrt" if chosen in (None, "trt", "cpp") else str(chosen)

    def _read(self, command: Command, words: list[Word]) -> None:
        self.flags |= command.flags
        self.own_options = command.own_options
        if command.is_unread:
            self._unread(self.use.command, self.name, "no flag of it could be read in the release")
            return
        if command.subcommands and not words:
            self._doubt(self.use.command, self.name, "gets its arguments elsewhere")
        while words:
            word = words.pop(0)
            if _IS_FLAG.match(word.text):
                self._option(command, word, words)
            elif word.text in command.subcommands:
                self._read(command.subcommands[word.text], words)
            elif command.default:
                self._read(command.default, [word, *words])
                return
            elif len(self.positional) < command.positionals and not _SEVERAL.match(word.text):
                self.positional.append(word)
            elif HOLE in word.text:
                self._doubt(word, self.name, "has arguments that are known only at run time")
                if command.subcommands and not any(w.text in command.subcommands for w in words):
                    return
            elif command.subcommands:
                self._refuse(word, word.text, "removed", f"no such subcommand of {self.name}")
                return

    def _refuse(self, word: Word, name: str, kind: Kind, said: str, likely: str = "") -> None:
        guarded, certain = word.guarded or self.use.command.guarded, self.use.certain
        self.objections.append(Objection(word.place, name, kind, said, likely, guarded, certain))

    def _doubt(self, word: Word, name: str, reason: str) -> None:
        self.unresolved.append(Unresolved(word.place, name.replace(HOLE, "$"), reason))

    def _unread(self, word: Word, name: str, reason: str) -> None:
        self.unresolved.append(Unread(word.place, name, reason))

    def _option(self, command: Command, word: Word, rest: list[Word]) -> None:
        """Takes the flag's values off the front of `rest`."""
        name, equals, attached = word.text.partition("=")
        matches = _matching(command, name)
        if len(matches) == 1:
            own = [replace(word, text=attached)] if equals else rest
            self._values(command, replace(word, text=name), matches[0], own)
            return
        if not equals and _has_value(command, rest):
            rest.pop(0)
        if command.default and name in command.default.flags:
            self._refuse(word, name, "rejected", "flags must come after the model")
        elif HOLE in name:
            self._doubt(word, name, "this flag is known only at run time")
        elif not (matches or command.complete):
            self._unread(word, name, "it is not among those of the release's flags that were read")
        elif matches:
            names = ", ".join(flag.names[0] for flag in matches)
            self._refuse(word, name, "rejected", f"ambiguous: it could be {names}")
        else:
            likely = likely_name(name, self.earlier, command.flags) or ""
            self._refuse(word, name, "removed", f"no such flag of {self.name}", likely)

    def _values(self, command: Command, word: Word, flag: Flag, rest: list[Word]) -> None:
        count = flag.nargs if isinstance(flag.nargs, int) else len(rest)
        least, most = _VALUE_COUNTS.get(str(flag.nargs), (count, count))
        taken: list[Word] = []
        while len(taken) != most and rest and not _IS_FLAG.match(rest[0].text):
            taken.append(rest.pop(0))
        self.given |= dict.fromkeys(flag.names, taken[0].text if taken else "")
        is_full = len(self.positional) == command.positionals
        if len(taken) < least:
            self._refuse(word, word.text, "required", "needs a value")
        elif most == 0 and is_full and _has_value(command, rest) and HOLE not in rest[0].text:
            self._refuse(word, word.text, "rejected", "takes no value")
        for value in taken if flag.choices else []:
            self._choice(replace(value, place=word.place), word.text, flag.choices or ())

    def _choice(self, value: Word, name: str, choices: tuple[str, ...]) -> None:
        earlier = (self.earlier[name].choices if name in self.earlier else None) or [HOLE]
        if HOLE not in value.text and value.text not in choices:
            message = f"not among the choices: {', '.join(choices)}"
            self._refuse(value, f"{name} {value.text}", "rejected", message)
        elif HOLE in value.text and not set(earlier) <= set(choices):
            self._doubt(value, name, "its choices have narrowed, and its value is computed")


def _has_value(command: Command, rest: list[Word]) -> bool:
    return bool(rest) and not (_IS_FLAG.match(rest[0].text) or rest[0].text in command.subcommands)


def _matching(command: Command, name: str) -> list[Flag]:
    if name in command.flags:
        return [command.flags[name]]
    prefixed = (flag for full, flag in command.flags.items() if full.startswith(name))
    return list({flag.names: flag for flag in prefixed}.values()) if command.abbreviations else []
