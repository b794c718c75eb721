"""The logs in a file as people get it: compressed, archived, in UTF-16, or cut short.

The format is told from the contents, whatever the file's name, and archives may be nested. Of a
damaged file, what precedes the damage is used. A cut bz2 file loses its last block, up to 900 kB.
"""

import bz2
import gzip
import io
import json
import lzma
import mmap
import shutil
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, TextIO

_FREE_EXPANSION = 128 << 20  # bytes that any file may expand to
_RATIO = 100  # and so many more for each byte of its own, which real logs stay well below
_COST_OF_A_LINE, _COST_OF_A_FILE = 64, 16 << 10  # tiny ones take time out of all proportion
_DEEPEST = 4
_MOST_NOTES = 10
_CHUNK = 8192
_START = 512

_ZIP = b"PK\x03\x04"
_ZIP_HEADER = struct.Struct("<6xHH8xI4xHH")  # flags, method, size, lengths of name and extras
_ENCRYPTED, _SIZE_FOLLOWS = 1, 8  # flags
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"BZh": bz2.open,
}
_UNSUPPORTED = {b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf\x27\x1c": "7z", b"Rar!\x1a": "rar"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)

_Entries = list[tuple[int, int | None]]  # of a zip archive: offsets and compressed sizes

Log = tuple[str, TextIO]
"""Its name in the archive, or else an empty string, and its text."""


class Unpacker:
    """Read each log before asking for the next. `unread` then says what was left out, and why."""

    def __init__(self) -> None:
        self.unread: list[str] = []
        self._allowance = _FREE_EXPANSION
        self._stopped = False

    def logs(self, file: IO[bytes], name: str = "", depth: int = 0) -> Iterator[Log]:
        stream = _Stream(self._chunks(file, name, depth))
        start, data = stream.start, io.BufferedReader(stream)
        decompress = next(
            (f for magic, f in _COMPRESSIONS.items() if start.startswith(magic)), None
        )
        unsupported = [kind for magic, kind in _UNSUPPORTED.items() if start.startswith(magic)]
        if depth > _DEEPEST:
            self._note(name, "archives are nested too deeply")
        elif unsupported:
            self._note(name, f"it is a {unsupported[0]} file; unpack it first")
        elif decompress:
            yield from self.logs(decompress(data), name, depth + 1)
        elif start.startswith(_ZIP):
            yield from self._members(self._zip_members(data, name), name, depth)
        elif start[257:263] in (b"ustar\0", b"ustar "):
            yield from self._members(_tar_members(data), name, depth)
        else:
            # Log rotation leaves zeros at the start of a file. Only a line feed ends a line.
            encoding = json.detect_encoding(start.replace(bytes(4), b"    "))
            yield name, io.TextIOWrapper(data, encoding, errors="replace", newline="\n")

    def _chunks(self, file: Any, name: str, depth: int) -> Iterator[bytes]:
        """Damage ends the data instead of raising, so that what precedes it is still used."""
        try:
            while not self._stopped and (chunk := file.read1(_CHUNK)):
                if depth == 0:
                    self._allowance += _RATIO * len(chunk)
                else:
                    self._spend(len(chunk) + _COST_OF_A_LINE * chunk.count(b"\n"))
                yield chunk
        except _DAMAGE as error:
            self._note_damage(name, error)

    def _members(
        self, members: Iterator[tuple[str, IO[bytes]]], name: str, depth: int
    ) -> Iterator[Log]:
        try:
            for member, file in members:
                self._spend(_COST_OF_A_FILE)
                if self._stopped:
                    return
                yield from self.logs(file, f"{name}/{member}" if name else member, depth + 1)
        except _DAMAGE as error:
            self._note_damage(name, error)

    def _zip_members(self, data: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
        with tempfile.TemporaryFile() as copy:  # a pipe cannot seek
            shutil.copyfileobj(data, copy)
            copy.flush()
            try:
                with zipfile.ZipFile(copy) as archive:
                    entries: _Entries = [
                        (it.header_offset, it.compress_size) for it in archive.infolist()
                    ]
            except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
                self._note(name, "the zip archive is cut short or damaged")
                entries = [(offset, None) for offset in _header_offsets(copy)]
            for offset, size in entries:
                try:
                    yield _zip_member(copy, offset, size)
                except (NotImplementedError, ValueError, struct.error) as error:
                    self._note(name, f"a file of the zip archive cannot be read ({error})")

    def _spend(self, cost: int) -> None:
        self._allowance -= cost
        if self._allowance < 0:
            self._note("", "it expands too far; unpack it yourself to have all of it read")
            self._stopped = True

    def _note_damage(self, name: str, error: Exception) -> None:
        self._note(name, f"it is cut short or damaged ({str(error) or 'the data ends early'})")

    def _note(self, name: str, reason: str) -> None:
        note = f"{name}: {reason}" if name else reason
        if not self._stopped and note not in self.unread and len(self.unread) < _MOST_NOTES:
            self.unread.append(note)


class _Stream(io.RawIOBase):
    """Chunks as a file whose first bytes are known, however few of them a pipe gives at once."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.start = b""
        while len(self.start) < _START and (chunk := next(chunks, b"")):
            self.start += chunk
        self._pending = self.start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._pending or next(self._chunks, b"")
        given, self._pending = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)


def _tar_members(data: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=data, mode="r|", bufsize=_START) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file


def _header_offsets(file: IO[bytes]) -> list[int]:
    """A zip archive's index is at its end. Without it, each file is found by its own header."""
    offsets = []
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        offset = data.find(_ZIP)
        while offset >= 0:
            offsets.append(offset)
            offset = data.find(_ZIP, offset + 1)
    return offsets


def _zip_member(file: IO[bytes], offset: int, size: int | None) -> tuple[str, IO[bytes]]:
    """`size` is the compressed size from the index, if there is one."""
    file.seek(offset)
    flags, method, own_size, name_length, extras = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
    name = file.read(name_length).decode(errors="replace")
    file.seek(extras, io.SEEK_CUR)
    if flags & _ENCRYPTED:
        raise ValueError(f"{name} is encrypted")
    info = zipfile.ZipInfo()
    # zipfile expands bzip2 without any bound, so such a file is passed on as it is stored.
    info.compress_type = zipfile.ZIP_STORED if method == zipfile.ZIP_BZIP2 else method
    info.file_size = 1 << 62
    if size is None:
        # An archive that was written as a stream gives no size until after the data.
        size = info.file_size if flags & _SIZE_FOLLOWS else own_size
    info.compress_size = size
    return name, zipfile.ZipExtFile(file, "r", info)  # type: ignore[return-value]
