"""A worker's side of the watchdog: starting it, and telling it the deadlines."""

import faulthandler
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from trtllm_gate.watchdog.status_dir import State, StatusDir

STACK_SIGNAL = signal.SIGUSR2


class Clock:
    """Create it before importing tensorrt_llm: it is not safe to fork once MPI has started."""

    def __init__(self, status_dir: StatusDir, startup_timeout: float, watched: bool = True) -> None:
        self._status_dir, self.watched = status_dir, watched
        self._watchdog = _start_watchdog(status_dir) if watched else None
        self._switched_off = False
        self._state = State(
            pid=os.getpid(), watchdog_pid=self._watchdog.pid if self._watchdog else 0
        )
        self.allow("start-up", startup_timeout)

    @property
    def test(self) -> str:
        return self._state.test

    def update(self, **changes: Any) -> None:
        if self._watchdog and self._watchdog.poll() is not None:
            raise RuntimeError("the watchdog has died, so no deadline would be enforced")
        self._state = replace(self._state, **changes)
        if self._switched_off:
            self._state = replace(self._state, deadline=None)
        self._status_dir.write_state(self._state)

    def switch_off(self) -> None:
        """No deadline holds from now on. This is for somebody who is debugging."""
        self._switched_off = True
        self.update()

    def allow(self, activity: str, seconds: float, grace: float | None = None) -> None:
        """Set the deadline. If the runtime's event loop dies, only `grace` seconds are left."""
        deadline = time.monotonic() + seconds
        self.update(activity=activity, deadline=deadline, allowed=seconds, grace=grace)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Stop the clock. The block may set a deadline of its own."""
        before, since = self._state, time.monotonic()
        self.update(deadline=None)
        try:
            yield
        finally:
            if before.deadline is not None:
                before = replace(before, deadline=before.deadline + time.monotonic() - since)
            self.update(**vars(replace(before, findings=self._state.findings)))


def _start_watchdog(status_dir: StatusDir) -> "subprocess.Popen[bytes]":
    faulthandler.enable(file=2)
    faulthandler.register(STACK_SIGNAL, file=2)
    arguments = [str(status_dir.folder), str(os.getpid()), str(os.getppid())]
    return subprocess.Popen(
        [sys.executable, "-m", "trtllm_gate.watchdog", *arguments],
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
