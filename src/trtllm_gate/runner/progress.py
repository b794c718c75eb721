"""What the terminal shows while pytest runs. All that pytest prints goes to a log."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trtllm_gate.records.run import load_run
from trtllm_gate.runner.time_left import in_words, seconds_left
from trtllm_gate.util.console import say
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.redact import redact, secrets

_LINES_KEPT = 60
_LONGEST_LINE = 1 << 20
_SECONDS_ON_A_TERMINAL, _SECONDS_IN_A_LOG = 2, 15
_CLEAR_LINE = "\r\x1b[K"


class PytestOutput:
    """Copies what is written to `descriptor` into a file, and if `verbose` to the terminal."""

    def __init__(self, path: Path, verbose: bool) -> None:
        self._path, self._verbose = path, verbose
        path.unlink(missing_ok=True)
        self.last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
        reading, self.descriptor = os.pipe()
        self._thread = threading.Thread(target=self._copy, args=[reading], daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.close(self.descriptor)
        self._thread.join(timeout=5)  # a process that outlives pytest may hold the pipe open

    def _copy(self, reading: int) -> None:
        hidden = secrets()
        with os.fdopen(reading, encoding="utf-8", errors="replace") as pipe:
            while raw := pipe.readline(_LONGEST_LINE):
                line = redact(raw, hidden)
                self.last_lines.append(line)
                if self._verbose:
                    say(line, end="")
                # On a full disk the pipe must still be emptied, or pytest would hang.
                with suppress(OSError), self._path.open("a", encoding="utf-8") as file:
                    file.write(line)


@contextmanager
def showing_progress(folder: Path) -> Iterator[None]:
    """Say now and then how far the run in `folder` has come."""
    done = threading.Event()
    thread = threading.Thread(target=_watch, args=[folder, done], daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _watch(folder: Path, done: threading.Event) -> None:
    began, in_place, ended = time.monotonic(), sys.stdout.isatty(), False
    while not ended:
        ended = done.wait(_SECONDS_ON_A_TERMINAL if in_place else _SECONDS_IN_A_LOG)
        line = f"  {time.monotonic() - began:4.0f} s: {_state(folder, ended)}"
        if in_place:
            say(_CLEAR_LINE + line, end="\n" if ended else "")
        else:
            say(line)


def _state(folder: Path, ended: bool) -> str:
    try:
        run = load_run(folder)
    except InputError:  # pytest has not written its record yet
        run = None
    if not (run and run.tests):
        return "no test ran" if ended else "importing the runtime and collecting the tests"
    attempts = run.decisive().values()
    failed = sum(1 for at in attempts if at.outcome.failing and not at.known_issue)
    state = f"{len(attempts)} of {len(run.tests)} tests done, {failed} failed"
    left = None if ended else seconds_left(run)
    return state if left is None else f"{state}, {in_words(left)}"
