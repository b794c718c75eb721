"""The `flags` lists of an engine recipe."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from trtllm_gate.preflight.scan.commands import located
from trtllm_gate.preflight.scan.uses import BUILD, CommandUse, Place, Word
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.tomlfile import read_toml


def read_recipe(path: Path, source: str) -> Iterator[CommandUse]:
    """TOML parsers keep no positions, so lines are found by searching `source` in order."""
    lines = ["" if line.lstrip().startswith("#") else line for line in source.split("\n")]
    cursor = Place(str(path), 1)
    for flags in _flag_lists(read_toml(path)):
        command = _next(Word("flags", cursor), lines)
        cursor, words = command.place, []
        for text in _split(flags, path):
            word = _next(Word(text, cursor), lines) if text[:2] == "--" else Word(text, cursor)
            cursor = word.place
            words.append(word)
        yield CommandUse(Word(BUILD, command.place), tuple(words), partial=True)
        cursor = cursor.down(1)


def _next(word: Word, lines: list[str]) -> Word:
    rest = (line.partition(" #")[0] for line in lines[word.place.line - 1 :])
    return located(word, "\n".join(rest)) or word


def _flag_lists(value: object) -> Iterator[list[object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [inner] if key == "flags" and isinstance(inner, list) else _flag_lists(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _flag_lists(inner)


def _split(flags: list[object], path: Path) -> Iterator[str]:
    for entry in flags:
        if not isinstance(entry, str):
            raise InputError(f"{path}: each entry of 'flags' must be a string, not {entry!r}")
        try:
            yield from shlex.split(entry)
        except ValueError as error:
            raise InputError(f"{path}: cannot split {entry!r}: {error}") from error
