"""Running the calls in a child process, so that a hang or a crash can be seen from outside."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from trtllm_gate.repro.script.steps import EVENTS_VARIABLE, Data, report, step

START, START_SECONDS = "start", 900
_SETTLE_SECONDS = 0.5


@dataclass
class Seen:
    """What the calls got this time."""

    answers: dict[str, Data] = field(default_factory=dict)
    error_line: str = ""  # the first that the runtime printed with the failure's own text
    ending: str = ""  # how the calls were cut short, if they were
    has_started: bool = False
    is_done: bool = False
    waiting: list[str] = field(default_factory=list)


def make_calls(calls: Callable[[], object]) -> None:
    """The child's work. It then stays until the parent ends it, with all that it started."""
    with step(START):
        runtime = calls()  # noqa: F841 (it must not be collected, and shut down, just yet)
    report(done=True)
    time.sleep(60)
    os._exit(0)


def watch(patterns: list[str], patience: float) -> Seen:
    seen = Seen()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "events").open("w+") as events:
        env = {**os.environ, EVENTS_VARIABLE: events.name, "PYTHONUNBUFFERED": "1"}
        child = subprocess.Popen(
            [sys.executable, sys.argv[0]],
            env=env | {"TRTLLM_NO_USAGE_STATS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        threading.Thread(target=_echo, args=[child.stdout, patterns, seen], daemon=True).start()
        try:
            _follow_events(child, events, seen, patience)
            time.sleep(_SETTLE_SECONDS)  # an error is often printed just after the answer
        finally:
            _end_all(child.pid)
    return seen


def _echo(output: IO[bytes], patterns: list[str], seen: Seen) -> None:
    for line in (data.decode(errors="replace").rstrip() for data in output):
        print(line, file=sys.stderr)
        if not seen.error_line and any(re.search(pattern, line) for pattern in patterns):
            seen.error_line = line


def _follow_events(
    child: "subprocess.Popen[bytes]", events: IO[str], seen: Seen, patience: float
) -> None:
    heard, pending = time.monotonic(), ""
    while not seen.is_done:
        status, has_failed = child.poll(), seen.error_line  # before the events that led to them
        *lines, pending = (pending + events.read()).split("\n")
        for event in map(json.loads, lines):
            heard = time.monotonic()
            seen.has_started |= "started" in event
            seen.is_done |= "done" in event
            seen.waiting = event.get("waiting", seen.waiting)
            if "answer" in event:
                seen.answers.setdefault(event["name"], event["answer"])
        limit = patience if seen.has_started else START_SECONDS
        if status is not None and not seen.is_done:
            seen.ending = f"the process ended with status {status}"
        elif time.monotonic() - heard > limit:
            missing = ", ".join(name for name in seen.waiting if name not in seen.answers)
            seen.ending = f"nothing came for {limit:g} s" + (f" from {missing}" if missing else "")
        if seen.ending or has_failed:
            return
        time.sleep(0.1)


def _end_all(child: int) -> None:
    """MPI's workers leave the child's process group, so they are found as its descendants."""
    import psutil

    family = []
    with suppress(psutil.Error):
        family = psutil.Process(child).children(recursive=True)
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
