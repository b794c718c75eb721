"""Command lines that Python code assembles, as lists or as strings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from trtllm_gate.preflight.scan import commands
from trtllm_gate.preflight.scan.python.values import Items, Text, Value, Values, as_texts
from trtllm_gate.preflight.scan.shell import Shell
from trtllm_gate.preflight.scan.uses import BUILD, HOLE, CommandUse, Place, Use, Word


@dataclass
class CommandLines:
    """Candidates are kept until the end, since code goes on adding to a command."""

    _pending: dict[Value, Place] = field(default_factory=dict)
    _dropped: set[Value] = field(default_factory=set)

    def offer(self, values: Values, place: Place) -> Values:
        for value in values:
            is_command = isinstance(value, Text) and commands.MENTION.search(value.value)
            if is_command or isinstance(value, Items):
                self._pending.setdefault(value, place)
                self._dropped.discard(value)
        return values

    def drop(self, values: Values) -> Values:
        """These became part of something longer, or are only a message."""
        self._dropped.update(value for value in values if value in self._pending)
        return values

    def uses(self) -> Iterator[Use]:
        for value, place in self._pending.items():
            if value not in self._dropped and isinstance(value, Text):
                yield from filter(_is_meant, _from_text(value, place))
            elif value not in self._dropped and isinstance(value, Items):
                yield from filter(_is_meant, _from_list(value, place))


def _is_meant(use: CommandUse) -> bool:
    """The bare name, or a sentence about the command, is not a command."""
    texts = [word.text for word in use.arguments]
    words = sum(text.isalpha() for text in takewhile(lambda text: text[:1] != "-", texts))
    if commands.program(use.command.text) == BUILD:
        return bool(texts) and not texts[0][:1].isalpha()
    has_flag = any(text.startswith("-") for text in texts)
    return words <= 1 and (has_flag or any("/" in text or HOLE in text for text in texts[:1]))


def _from_text(text: Text, place: Place) -> Iterator[CommandUse]:
    shell = Shell()
    shell.read(text.value.replace("\n", " ") if "\\\n" not in text.value else text.value, place)
    for use in shell.uses:
        if isinstance(use, CommandUse):
            command, *rest = (_word(w.text, text, place) for w in (use.command, *use.arguments))
            yield CommandUse(command, tuple(rest))


def _from_list(items: Items, place: Place) -> Iterator[CommandUse]:
    columns = [as_texts(element) for element in items.elements]
    if not any(commands.MENTION.search(text.value) for column in columns for text in column):
        return
    for n in range(max(map(len, columns))):
        chosen = (column[min(n, len(column) - 1)] for column in columns)
        words = [_word(word, text, place) for text in chosen for word in _split(text.value)]
        if use := commands.command_use(words):
            programs = ({commands.program(text.value) for text in column} for column in columns)
            yield replace(use, certain=all(len(each) == 1 for each in programs))


def _split(element: str) -> list[str]:
    """Lists that are joined for a shell often hold a flag and its value in one element."""
    several = element.lstrip().startswith("--") or commands.MENTION.search(element)
    return element.split() if several or not element else [element]


def _word(word: str, text: Text, default: Place) -> Word:
    starts = ((Word(word, origin.place, origin.guarded), origin.source) for origin in text.origins)
    found = next(filter(None, (commands.located(*start) for start in starts)), None)
    return replace(found, text=word) if found else Word(word, default)
