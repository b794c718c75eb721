"""Turns what happens in a worker into uses, and writes each one down at once."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, TextIO

from tools.upstream.uses import Use

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Journal:
    def __init__(self, file: TextIO, root: Path, names: Mapping[Any, list[str]]) -> None:
        self.needs: tuple[str, ...] = ()
        self._file, self._root, self._names = file, root, names
        self._seen: set[tuple[Any, ...]] = set()
        self._fetched: dict[tuple[str, int], str] = {}
        self.is_client = cache(self._is_client)

    def fetched(self, frame: FrameType, value: object, name: str) -> None:
        """One class of the simulator may stand for two of upstream's. The import tells which."""
        self._fetched[frame.f_code.co_filename, id(value)] = name

    def name_of(self, frame: FrameType, value: Any) -> str:
        return self._fetched.get((frame.f_code.co_filename, id(value))) or self._names[value][0]

    def read(self, frame: FrameType, name: str, refused: bool) -> None:
        self._add(frame, "name", name, 0, (), refused)

    def called(self, frame: FrameType, name: str, given: Arguments, refused: bool) -> None:
        self._add(frame, "call", name, len(given[0]), tuple(sorted(given[1])), refused)

    def _add(self, frame: FrameType, kind: Any, name: str, *details: Any) -> None:
        key = frame.f_code.co_filename, frame.f_lineno, self.needs, kind, name, *details
        if key not in self._seen:
            self._seen.add(key)
            place = f"{Path(frame.f_code.co_filename).relative_to(self._root)}:{frame.f_lineno}"
            self._file.write(Use(kind, name, place, self.needs, *details).as_line())
            self._file.flush()

    def _is_client(self, filename: str) -> bool:
        path = Path(filename)
        parts = path.relative_to(self._root).parts if path.is_relative_to(self._root) else ("",)
        in_source = parts[0] == "src" and "simulator" not in parts
        return in_source or parts[0] in ("tests", "fixtures")
