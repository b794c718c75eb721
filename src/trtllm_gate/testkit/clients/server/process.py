"""A server's processes and its port."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients.server.output import ServerOutput

HOST = "127.0.0.1"
POLITE_SECONDS = 10.0


class ServerProcess:
    """It writes to this process's output, where the harness looks for the texts of errors."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], output: ServerOutput | None = None
    ) -> None:
        self.port, self.output = _free_port(), output
        descriptor = output.descriptor if output else None
        try:
            self._child = subprocess.Popen(
                [*command, "--host", HOST, "--port", str(self.port)],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=descriptor,
                stderr=descriptor,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise CheckFailed("server-exit", f"{command[0]} is not on PATH") from None
        self._family = {psutil.Process(self._child.pid)}

    def wait_until_it_listens(self) -> None:
        """The port must be its own: a stranger that took it meanwhile gets no request of ours.

        The harness has the deadline for a start.
        """
        while not any(_listens(process, self.port) for process in self.living()):
            if (status := self._child.poll()) is not None:
                raise CheckFailed("server-exit", f"the server exited with status {status}")
            time.sleep(0.25)
        if self.output:
            self.output.is_starting = False

    def living(self) -> list[psutil.Process]:
        """MPI's workers leave the process group, and may outlive their parent."""
        for process in list(self._family):
            with suppress(psutil.Error):
                self._family.update(process.children(recursive=True))
        return [process for process in self._family if _is_alive(process)]

    def terminate(self) -> None:
        self.living()
        self._child.terminate()

    def wait(self, seconds: float) -> int | None:
        """The exit status, once all of its processes have gone. None if some are left."""
        deadline = time.monotonic() + seconds
        while self.living():
            if time.monotonic() > deadline:
                return None
            time.sleep(0.1)
        return self._child.wait()

    def stop(self, polite_seconds: float = POLITE_SECONDS) -> None:
        """Leave no process behind, whatever state the server is in."""
        self.terminate()
        if self.wait(polite_seconds) is not None:
            return
        if self._child.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
        for process in self.living():
            with suppress(psutil.Error):
                process.kill()
        self.wait(POLITE_SECONDS)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _listens(process: psutil.Process, port: int) -> bool:
    with suppress(psutil.Error):
        connections = getattr(process, "net_connections", None) or process.connections  # psutil 5
        listening = (each for each in connections("tcp") if each.status == psutil.CONN_LISTEN)
        return any(each.laddr.port == port for each in listening)
    return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A zombie whose other threads are still ending has not yet let go of its port or its GPU.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False
