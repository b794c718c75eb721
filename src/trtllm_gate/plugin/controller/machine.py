"""One machine's workers: their status folders, their GPUs, and how they ended.

What its methods take and give is JSON data, since the controller may be on another machine.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from trtllm_gate.plugin import protocol
from trtllm_gate.plugin.controller.placement import Placement
from trtllm_gate.plugin.failed_starts import FailedStarts
from trtllm_gate.plugin.findings import Findings
from trtllm_gate.plugin.protocol import WorkerConfig
from trtllm_gate.records.run import Attempt, Runtime
from trtllm_gate.records.signatures import CATALOGUE, Sightings, find
from trtllm_gate.util.jsonfile import decode
from trtllm_gate.util.logs import excerpt
from trtllm_gate.watchdog.log_scanner import LogScanner
from trtllm_gate.watchdog.processes import TAG_VARIABLE, new_tag
from trtllm_gate.watchdog.status_dir import State, StatusDir

_KEPT_CALLS_BYTES = 16 << 20


@dataclass(frozen=True)
class CrashReport:
    death: Attempt
    state: State
    seconds: float  # since the worker's last test began
    lines: dict[str, str]  # for each signature that was seen, the line that showed it
    log_end: int
    findings: Findings  # of that test, before the death

    @property
    def seen(self) -> Sightings:
        return {each: self.lines[each.id] for each in CATALOGUE if each.id in self.lines}

    @property
    def span(self) -> range:
        return range(self.state.log_start, self.log_end)


class Machine:
    """Keeps track of the workers that run on this machine.

    xdist starts a worker before it tells us of it, and the worker must start with its tag in its
    environment. So this process's environment always holds the tag for the next worker.
    """

    def __init__(
        self, runtime: Runtime, path: list[str], work_dir: Path, gpus: int, starts_dir: Path
    ) -> None:
        """Each worker gets `gpus` GPUs, if there are as many."""
        self._starts_dir = starts_dir
        self._runtime, self._path, self._work_dir = runtime, path, work_dir
        self._placement = Placement(list(runtime.devices), gpus)
        self._status_dirs: dict[str, StatusDir] = {}
        os.environ[TAG_VARIABLE] = new_tag()

    def register(self, worker: str) -> WorkerConfig:
        """Call this for each worker after it was started, and before the next one is."""
        status_dir = self._status_dirs[worker] = StatusDir.create(os.environ[TAG_VARIABLE])
        os.environ[TAG_VARIABLE] = new_tag()
        runtime, devices = self._runtime, self._placement.place(worker)
        if devices:
            runtime = replace(runtime, gpu_id=runtime.devices[devices[0]])
        folders = str(self._work_dir), str(status_dir.folder), str(self._starts_dir)
        return WorkerConfig(runtime, self._path, *folders, devices)

    def notes(self, worker: str) -> list[dict[str, Any]]:
        return self._status_dirs[worker].new_notes()

    def excerpt(self, worker: str, start: int, end: int, limit: int) -> str:
        return excerpt(self._status_dirs[worker].log, start, end, limit)

    def take_calls(self, worker: str, test: str) -> str:
        """A failed test's call log, up to a limit."""
        path = self._status_dirs[worker].calls_of(test)
        with suppress(FileNotFoundError), path.open(errors="replace") as file:
            path.unlink()
            return file.read(_KEPT_CALLS_BYTES)
        return ""

    def abandon(self, configuration: str) -> None:
        protocol.abandon(self._work_dir, configuration)

    def add_failed_start(self, configuration: str, failure: str) -> None:
        """`failure` is an `Attempt`, as JSON."""
        FailedStarts(self._starts_dir).add(configuration, decode(Attempt, json.loads(failure)))

    def examine(self, worker: str) -> CrashReport:
        """Find out why a worker died, once nothing that it started is left."""
        status_dir = self._status_dirs[worker]
        state = status_dir.read_state()
        status = _exit_status(state.pid)
        self.stop(worker)
        death = status_dir.cause_of_death(status)
        findings = decode(Findings, json.loads(state.findings or "{}"))
        scanner = LogScanner(status_dir.log, max(state.log_start, findings.log_start))
        seen = find(death.message.partition("\n\n")[0]) | scanner.advance()
        lines = {signature.id: line for signature, line in seen.items()}
        seconds = time.monotonic() - state.began
        return CrashReport(death, state, seconds, lines, scanner.end, findings)

    def stop(self, worker: str) -> int:
        """End a worker and all that it started. Gives the size of its log."""
        self._placement.release(worker)
        self._status_dirs[worker].clear_processes()
        return self._status_dirs[worker].log.stat().st_size

    def remove(self, worker: str) -> None:
        self._status_dirs.pop(worker).remove()

    def close(self) -> None:
        for worker in list(self._status_dirs):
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
