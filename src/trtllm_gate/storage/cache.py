"""A cache of folders that is safe to share between processes."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from trtllm_gate.util.home import home

MANIFEST = "trtllm-gate.json"

VARIABLE = "TRTLLM_GATE_CACHE"


@dataclass(frozen=True)
class Entry:
    """One cached folder. It appears whole or not at all, and is made by one process at a time."""

    root: Path
    key: dict[str, Any]  # everything that the contents depend on

    @property
    def name(self) -> str:
        return hashlib.sha256(json.dumps(self.key, sort_keys=True).encode()).hexdigest()[:24]

    @property
    def path(self) -> Path:
        return self.root / self.name

    def is_intact(self) -> bool:
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            return bool(manifest["files"] == _checksums(self.path))
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def ensure(self, make: Callable[[Path], None]) -> bool:
        """Have `make` fill the folder unless it is there and undamaged. Says whether it did."""
        lease(self.path)
        with FileLock(self.path.with_suffix(".lock")):
            if self.is_intact():
                return False
            self._replace(make)
            return True

    def _replace(self, make: Callable[[Path], None]) -> None:
        partial = self.path.with_suffix(".partial")
        for leftover in (partial, self.path):
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir()
        try:
            make(partial)
            manifest = {"format": 1, "key": self.key, "files": _checksums(partial)}
            (partial / MANIFEST).write_text(json.dumps(manifest, indent=2))
            partial.rename(self.path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _checksums(folder: Path) -> dict[str, str]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != MANIFEST)
    return {str(file.relative_to(folder)): checksum(file) for file in files}


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


_held: set[Path] = set()


def lease(entry: Path) -> None:
    """Keep `entry` from being pruned while this process lives. Take it before looking inside."""
    if entry not in _held:
        descriptor = _open(entry)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        os.utime(descriptor)
        _held.add(entry)


def last_used(entry: Path) -> float:
    return max(path.stat().st_mtime for path in (entry, lease_file(entry)) if path.exists())


@contextmanager
def if_idle(entry: Path) -> Iterator[bool]:
    """Whether nobody holds a lease. If so, nobody gets one until the block ends."""
    descriptor = _open(entry)
    try:
        yield _try_to_lock(descriptor)
    finally:
        os.close(descriptor)


def lease_file(entry: Path) -> Path:
    return entry.with_suffix(".lease")


def _open(entry: Path) -> int:
    entry.parent.mkdir(parents=True, exist_ok=True)
    return os.open(lease_file(entry), os.O_RDWR | os.O_CREAT, 0o666)


def _try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def cache_root(chosen: str | None = None) -> Path:
    if named := chosen or os.environ.get(VARIABLE):
        return _expanded(named)
    return _expanded(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "trtllm-gate"


def _expanded(text: str) -> Path:
    if text == "~" or text.startswith("~/"):
        return home() / text[2:]
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for ~nobody)
