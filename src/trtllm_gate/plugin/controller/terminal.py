"""The controller's terminal and signals, while workers run the tests."""

import fcntl
import os
import signal
import stat
import threading
from functools import partial
from typing import NoReturn

import pytest

from trtllm_gate.plugin.capture import switch_off_capture


def interrupt_on_signals(config: pytest.Config) -> None:
    """A CI job that is cancelled ends as after Ctrl-C, with its record and JUnit file written."""
    if threading.current_thread() is not threading.main_thread():
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup, for one, wants SIGHUP ignored
            signal.signal(number, _interrupt)
            config.add_cleanup(partial(_restore, number))


def _interrupt(number: int, _frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # a second one would cut the clean-up short
    raise KeyboardInterrupt(f"ended by {signal.Signals(number).name}")


def _restore(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)


def share_terminal(config: pytest.Config) -> None:
    """Prepare descriptors 0 and 1 for a worker that opens them when it comes to a breakpoint."""
    switch_off_capture(config)  # which has put /dev/null in place of standard input
    if stat.S_ISREG(os.fstat(1).st_mode):
        # Otherwise this process would write over what the worker has added to the file.
        fcntl.fcntl(1, fcntl.F_SETFL, fcntl.fcntl(1, fcntl.F_GETFL) | os.O_APPEND)
