"""One machine's workers: their stations, their GPUs, and how they ended.

What its methods take and give is JSON data, since the controller may be on another machine.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from trtllm_gate.checks.signatures import CATALOGUE, Sightings, find
from trtllm_gate.plugin import deaths
from trtllm_gate.plugin.placement import Placement
from trtllm_gate.plugin.worker import Briefing
from trtllm_gate.record import Attempt, Runtime
from trtllm_gate.watchdog.logs import LogScanner, excerpt
from trtllm_gate.watchdog.processes import TAG_VARIABLE, new_tag
from trtllm_gate.watchdog.station import State, Station


@dataclass(frozen=True)
class Autopsy:
    death: Attempt
    state: State
    seconds: float  # since its last test began
    lines: dict[str, str]  # on which each signature was seen
    log_end: int

    @property
    def seen(self) -> Sightings:
        return {each: self.lines[each.id] for each in CATALOGUE if each.id in self.lines}

    @property
    def span(self) -> range:
        return range(self.state.log_start, self.log_end)


class Host:
    """A worker must bear its tag from birth, so the next worker's is always in the environment."""

    def __init__(self, runtime: Runtime, path: list[str], work_dir: Path) -> None:
        self._placement, self._path, self._work_dir = Placement(runtime), path, work_dir
        self._stations: dict[str, Station] = {}
        os.environ[TAG_VARIABLE] = new_tag()

    def enlist(self, worker: str) -> Briefing:
        """Call this for each worker after it was started, and before the next one is."""
        station = self._stations[worker] = Station.create(os.environ[TAG_VARIABLE])
        os.environ[TAG_VARIABLE] = new_tag()
        runtime, device = self._placement.place(worker)
        return Briefing(runtime, self._path, str(self._work_dir), str(station.folder), device)

    def notes(self, worker: str) -> list[dict[str, Any]]:
        return self._stations[worker].new_notes()

    def excerpt(self, worker: str, start: int, end: int, limit: int) -> str:
        return excerpt(self._stations[worker].log, start, end, limit)

    def abandon(self, configuration: str) -> None:
        deaths.abandon(self._work_dir, configuration)

    def examine(self, worker: str) -> Autopsy:
        """Find out why a worker died, once nothing that it started is left."""
        station = self._stations[worker]
        state = station.read_state()
        status = _exit_status(state.pid)
        self.stop(worker)
        death, scanner = station.cause_of_death(status), LogScanner(station.log, state.log_start)
        seen = find(death.message.partition("\n\n")[0]) | scanner.advance()
        lines = {signature.id: line for signature, line in seen.items()}
        return Autopsy(death, state, time.monotonic() - state.began, lines, scanner.end)

    def stop(self, worker: str) -> int:
        """End a worker and all that it started. Gives the size of its log."""
        self._placement.release(worker)
        self._stations[worker].clear_processes()
        return self._stations[worker].log.stat().st_size

    def remove(self, worker: str) -> None:
        self._stations.pop(worker).remove()

    def close(self) -> None:
        for worker in list(self._stations):
            with suppress(OSError):
                self.stop(worker)
            self.remove(worker)
        os.environ.pop(TAG_VARIABLE, None)


def _exit_status(pid: int) -> int | None:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.ppid() == os.getpid():
            return process.wait(timeout=5)
    return None
