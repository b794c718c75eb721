"""The child in which an `LLM` runs its model."""

import os
import subprocess
import sys

import psutil

from trtllm_gate.watchdog.processes import mpi_children, unpin


def test_an_mpi_child_is_found_and_gets_all_of_the_workers_cores():
    command = [sys.executable, "-S", "-c", "print(flush=True); input()", "mpi4py.futures.server"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        os.sched_setaffinity(child.pid, {min(os.sched_getaffinity(0))})
        (found,) = mpi_children([psutil.Process(), psutil.Process(child.pid)])
        unpin(found)
        assert os.sched_getaffinity(child.pid) == os.sched_getaffinity(0)
        child.kill()
