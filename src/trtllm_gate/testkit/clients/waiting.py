"""How long a client waits for a runtime that says nothing."""

import time
from collections.abc import Callable

import psutil

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients.base import PATIENCE

_COMPILERS = {"ninja", "nvcc", "cicc", "ptxas"}
_LOOK_EVERY = 5  # seconds


def wait_for(poll: Callable[[float], bool], waiting: str) -> None:
    """Call `poll(seconds)` until it says that a response has come.

    A release may compile kernels when they are first used, which takes about 100 s on a fast
    machine. That time does not count, though the test's own deadline still holds.
    """
    deadline = time.monotonic() + PATIENCE
    while not poll(_LOOK_EVERY):
        if is_compiling():
            deadline = time.monotonic() + PATIENCE
        elif time.monotonic() > deadline:
            raise CheckFailed("no-response", f"{waiting} got no final response in {PATIENCE} s")


def is_compiling() -> bool:
    """Whether any process compiles kernels. One runtime may wait for another's compiler."""
    return any(each.info["name"] in _COMPILERS for each in psutil.process_iter(["name"]))
