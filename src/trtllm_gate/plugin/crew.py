"""The controller's view of its workers: their stations, and how they ended."""

import os
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest

from trtllm_gate.checks.signatures import Sightings, find
from trtllm_gate.plugin.recorder import Recorder
from trtllm_gate.record import Attempt
from trtllm_gate.watchdog.logs import LogScanner
from trtllm_gate.watchdog.processes import TAG_VARIABLE, new_tag
from trtllm_gate.watchdog.station import State, Station


@dataclass(frozen=True)
class Autopsy:
    death: Attempt
    state: State
    seen: Sightings
    span: range


class Crew:
    """A worker must bear its tag from birth, so the next worker's is always in the environment."""

    def __init__(self, config: pytest.Config, recorder: Recorder) -> None:
        self._recorder = recorder
        self.stations: dict[str, Station] = {}
        self._next_tag = os.environ[TAG_VARIABLE] = new_tag()
        config.add_cleanup(self.dismiss_all)

    def enlist(self, worker: str) -> Station:
        """Call this for each worker after it was started, and before the next one is."""
        self.stations[worker] = Station.create(self._next_tag)
        self._next_tag = os.environ[TAG_VARIABLE] = new_tag()
        return self.stations[worker]

    def examine(self, worker: str) -> Autopsy:
        """Find out why a worker died, once nothing that it started is left."""
        station = self.stations[worker]
        state = station.read_state()
        status = _exit_status(state.pid)
        station.clear_processes()
        death, scanner = station.cause_of_death(status), LogScanner(station.log, state.log_start)
        seen = find(death.message.partition("\n\n")[0]) | scanner.advance()
        return Autopsy(death, state, seen, range(scanner.start, scanner.end))

    def dismiss(self, worker: str) -> None:
        station = self.stations.pop(worker)
        try:
            station.clear_processes()
            self._recorder.read_notes(station)
            self._recorder.keep_log(worker, station, range(station.log.stat().st_size))
        finally:
            station.remove()

    def dismiss_all(self) -> None:
        for worker in list(self.stations):
            with suppress(OSError):  # a full disk must not spare the other workers
                self.dismiss(worker)
        os.environ.pop(TAG_VARIABLE, None)


def _exit_status(pid: int) -> int | None:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.ppid() == os.getpid():
            return process.wait(timeout=5)
    return None
