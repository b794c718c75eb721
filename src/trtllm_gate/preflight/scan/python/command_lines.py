"""`trtllm-build` command lines that Python code assembles, as lists or as strings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from trtllm_gate.preflight.scan import commands
from trtllm_gate.preflight.scan.python.values import Items, Text, Values, as_texts
from trtllm_gate.preflight.scan.shell import Shell
from trtllm_gate.preflight.scan.uses import BuildUse, Place, Use, Word


@dataclass
class CommandLines:
    """Candidates are kept until the end, since code goes on adding to a command."""

    _pending: dict[Text | Items, Place] = field(default_factory=dict)
    _dropped: set[Text | Items] = field(default_factory=set)

    def offer(self, values: Values, place: Place) -> Values:
        for value in values:
            is_command = isinstance(value, Text) and commands.MENTION.search(value.value)
            if isinstance(value, Items | Text) and (is_command or isinstance(value, Items)):
                self._pending.setdefault(value, place)
                self._dropped.discard(value)
        return values

    def drop(self, values: Values) -> Values:
        """These became part of something longer, or are only a message."""
        self._dropped.update(
            v for v in values if isinstance(v, Text | Items) and v in self._pending
        )
        return values

    def uses(self) -> Iterator[Use]:
        for value, place in self._pending.items():
            if value in self._dropped:
                continue
            found = (
                _from_text(value, place) if isinstance(value, Text) else _from_list(value, place)
            )
            yield from (use for use in found if _is_meant(use))


def _is_meant(use: BuildUse) -> bool:
    """The bare name, or a sentence about the command, is not a command."""
    return bool(use.arguments) and not use.arguments[0].text[:1].isalpha()


def _from_text(text: Text, place: Place) -> Iterator[BuildUse]:
    shell = Shell()
    shell.read(text.value.replace("\n", " ") if "\\\n" not in text.value else text.value, place)
    for use in shell.uses:
        if isinstance(use, BuildUse):
            command, *rest = (_word(w.text, text, place) for w in (use.command, *use.arguments))
            yield BuildUse(command, tuple(rest))


def _from_list(items: Items, place: Place) -> Iterator[BuildUse]:
    columns = [as_texts(element) for element in items.elements]
    if not any(commands.MENTION.search(text.value) for column in columns for text in column):
        return
    for n in range(max(map(len, columns))):
        chosen = (column[min(n, len(column) - 1)] for column in columns)
        words = [_word(word, text, place) for text in chosen for word in _split(text.value)]
        if use := commands.build_use(words):
            yield replace(use, certain=not any(map(_may_be_another_program, columns)))


def _may_be_another_program(column: list[Text]) -> bool:
    return len({commands.is_build(text.value) for text in column}) > 1


def _split(element: str) -> list[str]:
    """Lists that are joined for a shell often hold a flag and its value in one element."""
    several = element.lstrip().startswith("--") or commands.MENTION.search(element)
    return element.split() if several or not element else [element]


def _word(word: str, text: Text, default: Place) -> Word:
    starts = ((Word(word, origin.place, origin.guarded), origin.source) for origin in text.origins)
    found = next(filter(None, (commands.located(*start) for start in starts)), None)
    return replace(found, text=word) if found else Word(word, default)
