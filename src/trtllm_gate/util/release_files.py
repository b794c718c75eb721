"""The files of one release, in a folder or in a zip archive, read only when asked for."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from trtllm_gate.util.errors import InputError

PACKAGE = "tensorrt_llm"
SOURCE_SUFFIXES = (".py", ".pyi")
EXTENSION_SUFFIXES = (".so", ".pyd")
MAX_BYTES = 16 << 20
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError)


class UnreachableError(Exception):
    """A release on a package index cannot be read. The message holds no secret."""


@dataclass(frozen=True)
class Files:
    """Names are relative to the folder that holds the package: `tensorrt_llm/__init__.py`."""

    names: frozenset[str]
    read: Callable[[str], bytes]
    remote: bool = False


def in_folder(package_dir: Path) -> Files:
    found = (*_walk(package_dir), *_built_modules(package_dir.parent / ".gitignore"))
    names = frozenset(f"{PACKAGE}/{name}" for name in found)
    return Files(names, cache(lambda name: read_file(package_dir / name.partition("/")[2])))


def in_archive(path: Path) -> Files:
    """The archive stays open for as long as its files are in use."""
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_ERRORS as error:
        raise InputError(f"{path}: truncated, or not a zip archive ({error})") from error
    return Files(frozenset(archive.namelist()), cache(partial(_read_archived, archive)))


def read_file(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    _check_size(str(path), len(data), limit)
    return data


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    _check_size(name, archive.getinfo(name).file_size, MAX_BYTES)
    return archive.read(name)


def _read_archived(archive: zipfile.ZipFile, name: str) -> bytes:
    try:
        return read_member(archive, name)
    except ZIP_ERRORS as error:
        raise InputError(f"{archive.filename}: {name} is damaged ({error})") from error


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{name}: larger than the limit of {limit >> 20} MiB")


def _built_modules(gitignore: Path) -> list[str]:
    """A source tree lacks the modules that its build makes. They count as extension modules."""
    ignored = read_file(gitignore).decode(errors="replace") if gitignore.is_file() else ""
    names = re.findall(rf"^/?{PACKAGE}/(\w+)(?:/|\..*so)?\s*$", ignored, re.MULTILINE)
    return [f"{name}.so" for name in names]


def _walk(root: Path) -> Iterator[str]:
    for folder, _, names in os.walk(root):
        prefix = Path(folder).relative_to(root)
        for name in names:
            if name.endswith(SOURCE_SUFFIXES + EXTENSION_SUFFIXES):
                yield (prefix / name).as_posix()
