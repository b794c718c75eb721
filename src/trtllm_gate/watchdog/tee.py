"""A child that shows a process's output and copies it to a log, as the `tee` command does.

Being a process, it still shows the last words of a parent that crashes, or hangs holding the GIL.
"""

import os
import select
import subprocess
import sys
from pathlib import Path


class Tee:
    def __init__(self, log: Path) -> None:
        (out_read, out_write), (err_read, err_write) = os.pipe(), os.pipe()
        self._answers, answers = os.pipe()
        self.inputs = {1: out_write, 2: err_write}
        """What is written to one of these pipes comes out on the descriptor that is its key."""
        theirs = (out_read, err_read, answers)
        self._child = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(log), *map(str, theirs)],
            stdin=subprocess.PIPE,
            bufsize=0,
            pass_fds=theirs,
            start_new_session=True,  # so that it outlives a Ctrl-C
        )
        for descriptor in theirs:
            os.close(descriptor)

    def catch_up(self) -> None:
        """Wait until all that was written so far is in the log."""
        if self._child.stdin and self._child.poll() is None:
            self._child.stdin.write(b"?")
            os.read(self._answers, 1)

    def close(self) -> None:
        self._child.communicate()
        for descriptor in (*self.inputs.values(), self._answers):
            os.close(descriptor)


def _copy(log: Path, out: int, err: int, answers: int) -> None:
    """A question on standard input is answered only when no output is waiting."""
    shown_on = {out: sys.stdout.buffer, err: sys.stderr.buffer}
    with log.open("ab", buffering=0) as file:
        while True:
            ready, _, _ = select.select([*shown_on, 0], [], [])
            if ready == [0]:
                if not os.read(0, 1):
                    return
                os.write(answers, b"!")
            for pipe in shown_on.keys() & ready:
                if data := os.read(pipe, 1 << 16):
                    file.write(data)
                    shown_on[pipe].write(data)
                    shown_on[pipe].flush()
                else:
                    del shown_on[pipe]


if __name__ == "__main__":
    _copy(Path(sys.argv[1]), *map(int, sys.argv[2:]))
