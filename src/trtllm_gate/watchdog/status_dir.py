"""The files through which a worker, its watchdog and the controller talk. They outlive a crash."""

import json
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from trtllm_gate.records.run import Attempt, Outcome
from trtllm_gate.util.digest import short_digest
from trtllm_gate.util.jsonfile import decode, to_json, write_json
from trtllm_gate.util.redact import redact
from trtllm_gate.watchdog.processes import alive, reap


@dataclass(frozen=True)
class State:
    """What a worker is doing, and until when (by `time.monotonic`) it may."""

    activity: str = "start-up"
    deadline: float | None = None
    allowed: float = 0.0
    grace: float | None = None  # how long the activity may outlast the runtime's event loop
    test: str = ""
    configuration: str = ""
    findings: str = ""  # the test's failures so far, as JSON
    began: float = 0.0
    log_start: int = 0
    pid: int = 0
    watchdog_pid: int = 0


class StatusDir:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tag = folder.name
        self.log = folder / "log"
        self._notes_read = 0

    @classmethod
    def create(cls, tag: str) -> "StatusDir":
        folder = Path(tempfile.gettempdir(), tag)
        folder.mkdir(mode=0o700)
        for name in ("log", "notes", "unwatched"):
            (folder / name).touch()
        status_dir = cls(folder)
        status_dir.write_state(State())
        return status_dir

    def write_state(self, state: State) -> None:
        write_json(self.folder / "state", state)

    def read_state(self) -> State:
        return decode(State, json.loads((self.folder / "state").read_bytes()))

    def announce_watchdog(self) -> None:
        """By removing a file, which works on a full disk too."""
        (self.folder / "unwatched").unlink(missing_ok=True)

    def announce_death(self, death: Attempt) -> None:
        """Say why the worker is about to be ended on purpose."""
        write_json(self.folder / "death", death)

    def cause_of_death(self, status: int | None) -> Attempt:
        """Why the worker ended, given its exit status (negative for a signal) if that is known."""
        with suppress(FileNotFoundError):
            death = decode(Attempt, json.loads((self.folder / "death").read_bytes()))
            death.message = redact(death.message)
            return death
        signature = {-9: "killed", -11: "segfault"}.get(status or 0, "crash")
        how = f"of signal {-status}" if status and status < 0 else f"with exit status {status}"
        activity = self.read_state().activity
        return Attempt(Outcome.CRASHED, signature, f"the process died {how} during {activity}")

    def calls_of(self, test: str) -> Path:
        """The file for that test's call log. The controller may read it while the next one runs."""
        return self.folder / f"calls-{short_digest(test)}"

    def add_note(self, kind: str, **data: object) -> None:
        with (self.folder / "notes").open("a") as file:
            file.write(to_json({"kind": kind, **data}) + "\n")

    def new_notes(self) -> list[dict[str, Any]]:
        with (self.folder / "notes").open("rb") as file:
            file.seek(self._notes_read)
            lines = [line for line in file if line.endswith(b"\n")]
        self._notes_read += sum(map(len, lines))
        return [json.loads(line) for line in lines]

    def clear_processes(self) -> None:
        """End the worker and all that it started."""
        state = self.read_state()
        # The watchdog also knows the descendants that dropped the tag, so it goes first.
        # One that is still starting knows none, and is killed with the rest.
        with suppress(psutil.Error):
            watchdog, patience = psutil.Process(state.watchdog_pid), time.monotonic() + 3
            (self.folder / "stop").touch()
            watching = state.watchdog_pid and not (self.folder / "unwatched").exists()
            while watching and alive(watchdog) and time.monotonic() < patience:
                time.sleep(0.01)
        reap(self.tag)

    @property
    def stop_requested(self) -> bool:
        return (self.folder / "stop").exists()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
