"""Reading a log of any size in bounded time and memory."""

from pathlib import Path

from trtllm_gate.checks.signatures import Sightings, find
from trtllm_gate.redact import redact

LOG_LIMIT = 64 << 20
"""The most bytes that one test may print."""
FLOOD_MESSAGE = f"more than {LOG_LIMIT >> 20} MiB of output"
KEPT_LOG_BYTES = 2 << 20

_CHUNK = 1 << 20
_OVERLAP = 1 << 10


class LogScanner:
    """Follows a growing log from `start`, and remembers the signatures in it."""

    def __init__(self, path: Path, start: int) -> None:
        self.path = path
        self.start = self.end = start
        self.seen: Sightings = {}

    @property
    def flooded(self) -> bool:
        return self.end - self.start > LOG_LIMIT

    def advance(self) -> Sightings:
        size = self.path.stat().st_size
        for at in range(self.end, min(size, self.start + LOG_LIMIT), _CHUNK):
            text = _read(self.path, max(self.start, at - _OVERLAP), min(size, at + _CHUNK))
            self.seen = find(text) | self.seen
        self.end = size
        return self.seen


def excerpt(path: Path, start: int, end: int, limit: int) -> str:
    """That part of the log, redacted. Of more than `limit` bytes, the middle is left out."""
    if end - start <= limit:
        return redact(_read(path, start, end))
    head, tail = _read(path, start, start + limit // 2), _read(path, end - limit // 2, end)
    # Whole lines only: half a secret would not be recognised.
    head, tail = head.rpartition("\n")[0], tail.partition("\n")[2]
    return redact(f"{head}\n[... about {end - start - limit} bytes left out ...]\n{tail}")


def _read(path: Path, start: int, end: int) -> str:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(max(0, end - start)).decode(errors="replace")
