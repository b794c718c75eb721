"""`trtllm-build` commands, read as argparse would read them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from trtllm_gate.preflight.api.flags import BuildCommand
from trtllm_gate.preflight.api.model import Flag
from trtllm_gate.preflight.judge.objections import Objection, Result, compare, default_change
from trtllm_gate.preflight.judge.renames import likely_name
from trtllm_gate.preflight.report import Kind
from trtllm_gate.preflight.scan.uses import BUILD, HOLE, BuildUse, Unresolved, Word

_IS_FLAG = re.compile(r"--?[A-Za-z_\ufffc]")
_VALUE_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}


def judge_build(
    use: BuildUse, old: BuildCommand | None, new: BuildCommand | None
) -> Iterator[Result]:
    before, after = _Parse(use, old, old), _Parse(use, new, old)
    yield from compare(before.objections, after.objections)
    yield from after.unresolved
    if old and new and not after.unresolved and "--help" not in after.given:
        for name, flag in new.flags.items():
            if name == flag.names[0] and name in old.flags and name not in after.given:
                yield from _default_change(use, old.flags[name], flag)


def _default_change(use: BuildUse, old: Flag, new: Flag) -> Iterator[Result]:
    if old.nargs == new.nargs:
        yield from default_change(use.command.place, new.names[0], old.default, new.default)


@dataclass
class _Parse:
    use: BuildUse
    command: BuildCommand | None
    earlier: BuildCommand | None
    objections: list[Objection] = field(default_factory=list)
    unresolved: list[Unresolved] = field(default_factory=list)
    given: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.command is None:
            self._refuse(self.use.command, BUILD, "removed", "the release has no such command")
            return
        (_, leading), *options = _grouped(self.use)
        self._extra(leading)
        for word, values in options:
            self._option(self.command, word, values)
        absent = {f.names[0] for f in self.command.flags.values() if f.required} - self.given
        for name in sorted(absent) if not (self.unresolved or self.use.partial) else []:
            self._refuse(self.use.command, name, "required", "required")

    def _refuse(
        self, word: Word, name: str, kind: Kind, message: str, likely: str | None = None
    ) -> None:
        guarded = word.guarded or self.use.command.guarded
        self.objections.append(
            Objection(word.place, name, kind, message, likely, guarded, self.use.certain)
        )

    def _doubt(self, word: Word, name: str, reason: str) -> None:
        self.unresolved.append(Unresolved(word.place, name.replace(HOLE, "..."), reason))

    def _option(self, command: BuildCommand, word: Word, values: list[Word]) -> None:
        name, equals, attached = word.text.partition("=")
        matches = _matching(command, name)
        if len(matches) == 1:
            self.given.update(matches[0].names)
            own = [Word(attached, word.place, word.guarded)] if equals else values
            self._values(word, name, matches[0], own)
            self._extra(values if equals else [])
        elif HOLE in name or not (matches or command.complete):
            self._doubt(word, name, "this flag, or the release's list of flags, is computed")
        elif matches:
            names = ", ".join(flag.names[0] for flag in matches)
            self._refuse(word, name, "rejected", f"ambiguous: it could be {names}")
        else:
            likely = likely_name(name, self.earlier.flags if self.earlier else (), command.flags)
            self._refuse(word, name, "removed", f"no such flag of {BUILD}", likely)

    def _values(self, word: Word, name: str, flag: Flag, values: list[Word]) -> None:
        count = flag.nargs if isinstance(flag.nargs, int) else None
        least, most = _VALUE_COUNTS.get(str(flag.nargs), (count or 0, count))
        taken, extra = values[:most], values[most:] if most is not None else []
        if len(values) < least:
            self._refuse(word, name, "required", "needs a value")
        elif most == 0 and extra and HOLE not in extra[0].text:
            self._refuse(word, name, "rejected", "takes no value")
        self._extra(extra)
        for value in taken if flag.choices else []:
            self._choice(replace(value, place=word.place), name, flag.choices or ())

    def _choice(self, value: Word, name: str, choices: tuple[str, ...]) -> None:
        earlier = self.earlier.flags.get(name) if self.earlier else None
        if HOLE not in value.text and value.text not in choices:
            message = f"not among the choices: {', '.join(choices)}"
            self._refuse(value, f"{name} {value.text}", "rejected", message)
        elif HOLE in value.text and not set((earlier and earlier.choices) or [HOLE]) <= set(
            choices
        ):
            self._doubt(value, name, "its choices have narrowed, and its value is computed")

    def _extra(self, words: list[Word]) -> None:
        for word in words:
            if HOLE in word.text:
                self._doubt(word, BUILD, "has arguments that are known only at run time")


def _grouped(use: BuildUse) -> list[tuple[Word, list[Word]]]:
    """Each flag with the words that follow it, after the command with those that precede them."""
    groups: list[tuple[Word, list[Word]]] = [(use.command, [])]
    for word in use.arguments:
        if _IS_FLAG.match(word.text):
            groups.append((word, []))
        else:
            groups[-1][1].append(word)
    return groups


def _matching(command: BuildCommand, name: str) -> list[Flag]:
    if name in command.flags:
        return [command.flags[name]]
    prefixed = (flag for full, flag in command.flags.items() if full.startswith(name))
    return list({flag.names: flag for flag in prefixed}.values()) if command.abbreviations else []
