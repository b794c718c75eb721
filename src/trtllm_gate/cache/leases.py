"""Marking a cache entry as in use. A lease ends with its process, however that dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
