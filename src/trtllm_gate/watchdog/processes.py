"""Finding and ending the processes that one worker started, and no others.

A worker starts with a random tag in its environment. Its descendants inherit the tag, and keep it
when they leave their session or lose their parent.

Descendants are also searched for each second. Only one that drops its environment and loses its
parent within that second escapes.
"""

import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

TAG_VARIABLE = "TRTLLM_GATE_TAG"
_PATIENCE = 10.0


def new_tag() -> str:
    return f"trtllm-gate-{uuid.uuid4().hex}"


def reap(tag: str, known: Iterable[psutil.Process] = ()) -> None:
    """Kill the processes that have `tag` or are `known`, and their descendants, and wait.

    It looks again after each round, since a process may have forked meanwhile.
    """
    victims, deadline = set(known), time.monotonic() + _PATIENCE
    while (victims := _with_descendants(victims | _tagged(tag))) and time.monotonic() < deadline:
        for process in victims:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)


def descendants(process: psutil.Process) -> set[psutil.Process]:
    try:
        return set(process.children(recursive=True))
    except psutil.Error:
        return set()


def alive(process: psutil.Process) -> bool:
    try:
        # A zombie leader whose other threads are still ending has not yet freed its GPU memory.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False


def _tagged(tag: str) -> set[psutil.Process]:
    """Read from /proc, since psutil would decode every variable of every process."""
    found, entry = set(), f"{TAG_VARIABLE}={tag}".encode()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.add(psutil.Process(pid))
    return found


def _with_descendants(roots: set[psutil.Process]) -> set[psutil.Process]:
    family = roots.union(*map(descendants, roots))
    return {process for process in family if process.pid != os.getpid() and alive(process)}


def mpi_children(family: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Those of these processes in which an `LLM` runs its model."""
    found = []
    for process in family:
        with suppress(psutil.Error):
            if "mpi4py.futures.server" in process.cmdline() and alive(process):
                found.append(process)
    return found


def unpin(process: psutil.Process) -> None:
    """Open MPI binds each worker's child to the first core, so their imports would take turns."""
    with suppress(psutil.Error, OSError):
        for thread in process.threads():
            os.sched_setaffinity(thread.id, os.sched_getaffinity(0))
