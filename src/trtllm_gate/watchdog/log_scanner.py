"""Reading a log of any size in bounded time and memory."""

from pathlib import Path

from trtllm_gate.records.signatures import Sightings, find
from trtllm_gate.util.logs import _read

LOG_LIMIT = 64 << 20
"""The most bytes that one test may print."""
FLOOD_MESSAGE = f"more than {LOG_LIMIT >> 20} MiB of output"

_CHUNK = 1 << 20
_OVERLAP = 1 << 10  # so that a text which spans two reads is found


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
