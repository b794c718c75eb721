"""The watchdog process: `python -m trtllm_gate.watchdog STATUS_DIR WORKER_PID CONTROLLER_PID`."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from trtllm_gate.records.run import Attempt, Outcome
from trtllm_gate.records.signatures import Trait, having
from trtllm_gate.watchdog.deadlines import STACK_SIGNAL
from trtllm_gate.watchdog.log_scanner import FLOOD_MESSAGE, LogScanner
from trtllm_gate.watchdog.processes import alive, descendants, mpi_children, reap, unpin
from trtllm_gate.watchdog.status_dir import State, StatusDir

_TICK = 0.1
_TICKS_PER_SEARCH = 10  # for the worker's descendants, which may later drop their tag


class Watchdog:
    def __init__(self, status_dir: StatusDir, worker: psutil.Process, controller_pid: int) -> None:
        self._status_dir, self._worker, self._controller_pid = status_dir, worker, controller_pid
        self._family = {worker}
        self._scanner = LogScanner(status_dir.log, 0)
        self._stalled_since: dict[tuple[str, str], float] = {}

    def run(self) -> None:
        try:
            with suppress(psutil.NoSuchProcess):
                self._watch()
        finally:
            reap(self._status_dir.tag, self._family)
            if not self._controller_lives():
                self._status_dir.remove()

    def _watch(self) -> None:
        self._status_dir.announce_watchdog()
        ticks = 0
        while os.getppid() == self._worker.pid and self._worker.ppid() == self._controller_pid:
            if ticks % _TICKS_PER_SEARCH == 0:
                self._find_descendants()
            if self._status_dir.stop_requested:
                return
            if death := self._reason_to_end(self._status_dir.read_state()):
                self._status_dir.announce_death(death)
                self._worker.send_signal(STACK_SIGNAL)
                time.sleep(2 * _TICK)  # for the stacks to reach the log
                return
            time.sleep(_TICK)
            ticks += 1

    def _find_descendants(self) -> None:
        new = descendants(self._worker) - self._family
        self._family = set(filter(alive, self._family)) | new
        for child in mpi_children(new):
            unpin(child)

    def _reason_to_end(self, state: State) -> Attempt | None:
        now = time.monotonic()
        if state.deadline is not None and now > state.deadline:
            message = f"{state.activity} did not end within {state.allowed:g} s"
            return Attempt(Outcome.HUNG, "timeout", message)
        if self._scanner.start != state.log_start:
            self._scanner = LogScanner(self._status_dir.log, state.log_start)
        seen = self._scanner.advance()
        if self._scanner.flooded:
            return Attempt(Outcome.CRASHED, "log-flood", FLOOD_MESSAGE)
        if state.deadline is None or state.grace is None or not having(Trait.DEAD_LOOP, seen):
            return None
        if now - self._stalled_since.setdefault((state.test, state.activity), now) > state.grace:
            message = f"{state.activity} was still stuck {state.grace:g} s after the loop died"
            return Attempt(Outcome.HUNG, "timeout", message)
        return None

    def _controller_lives(self) -> bool:
        try:
            return alive(psutil.Process(self._controller_pid))
        except psutil.Error:
            return False


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        Watchdog(
            StatusDir(Path(sys.argv[1])), psutil.Process(int(sys.argv[2])), int(sys.argv[3])
        ).run()
