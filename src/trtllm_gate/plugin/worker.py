"""The `gate` fixture's object: what fixtures may ask of the harness."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from filelock import BaseFileLock, FileLock

from trtllm_gate.plugin.options import cache_dir
from trtllm_gate.record import Runtime
from trtllm_gate.watchdog.clock import Clock
from trtllm_gate.watchdog.station import Station

# Not under TMPDIR or the cache, which differ between the users and jobs that share a GPU.
_LOCKS = Path("/tmp/trtllm-gate-locks")


@dataclass(frozen=True)
class Briefing:
    """What the controller tells a new worker."""

    runtime: Runtime
    path: list[str]
    run_dir: str
    station: str
    device: str | None


class Worker:
    def __init__(self, config: pytest.Config, briefing: Briefing) -> None:
        self.runtime = briefing.runtime
        self.cache_dir = cache_dir(config)
        self.run_dir = Path(briefing.run_dir)
        self.build_timeout: float = config.getoption("build_timeout")
        self.clean_env = dict(os.environ)
        self.details: dict[str, str] = {}
        self.station = Station(Path(briefing.station))
        self.clock = Clock(self.station, config.getoption("startup_timeout"))

    def off_the_clock(self) -> AbstractContextManager[None]:
        """Suspend the deadline, for a wait or a job that has a limit of its own."""
        return self.clock.suspended()

    @contextmanager
    def gpu_turn(self) -> Iterator[None]:
        """Be the only one on this machine to build or start something on this GPU."""
        if self.runtime.gpu == "cpu":
            yield
            return
        with self.off_the_clock():
            self._gpu_lock.acquire()
        try:
            yield
        finally:
            self._gpu_lock.release()

    def note_model(self, name: str, digest: str) -> None:
        """Record a model's weights. Runs with different weights are not compared."""
        self.station.add_note("model", name=name, digest=digest)

    def note_details(self, details: Mapping[str, str]) -> None:
        """From a runtime fixture: record what it runs on, with each test that uses it."""
        self.details = dict(details)

    def note_build(self, name: str, seconds: float, cached: bool) -> None:
        self.station.add_note("build", name=name, seconds=seconds, cached=cached)

    @cached_property
    def _gpu_lock(self) -> BaseFileLock:
        with suppress(FileExistsError):
            _LOCKS.mkdir()
            _LOCKS.chmod(0o777)
        return FileLock(_LOCKS / f"gpu-{self.runtime.gpu_id}.lock", mode=0o666)


WORKER = pytest.StashKey[Worker]()
