"""Listing the files of a folder as its owner sees them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def files_in(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """All files at any depth, in order, but for hidden ones and those in folders to `skip`.

    Linked folders are entered, unless a link leads back to a folder that it is in. A broken link
    counts as a file, so that whoever reads it finds out.
    """
    return _walk(folder, skip, frozenset())


def _walk(folder: Path, skip: Callable[[Path], bool], above: frozenset[str]) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) in above:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        path = Path(entry.path)
        if not entry.is_dir():
            yield path
        elif not skip(path):
            yield from _walk(path, skip, above | {real})
