"""Sharing a GPU between a run's workers, and having it to oneself for a test marked `alone`."""

import fcntl
from collections.abc import Sequence
from pathlib import Path


class GpuShare:
    """A worker holds a share of its GPUs during each test. A dead worker's share is released.

    A worker that waits to be alone holds no share, so two of them cannot wait for each other. It
    does not hold up the others either: they go on starting tests until it finds the GPU free.
    """

    def __init__(self, folder: Path, gpu_ids: Sequence[str]) -> None:
        names = sorted(gpu_ids) or ["none"]
        self._files = [(folder / f"share-{name}").open("a") for name in names]

    def take(self) -> None:
        self._lock(fcntl.LOCK_SH)

    def take_all(self) -> None:
        self.release()
        self._lock(fcntl.LOCK_EX)

    def release(self) -> None:
        self._lock(fcntl.LOCK_UN)

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _lock(self, kind: int) -> None:
        for file in self._files:
            fcntl.flock(file, kind)
