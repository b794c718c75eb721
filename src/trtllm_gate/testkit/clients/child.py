"""A `Client` for an Executor in a process of its own, for variables that it reads only once."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.executor import (
    START,
    ExecutorClient,
    executor_keywords,
    executor_request,
    start_executor,
)
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.engines.engine import Engine


class ChildExecutorClient(Client):
    """Hands each batch to an `ExecutorClient` in the child, and waits for its replies."""

    can_cancel = False

    def __init__(self, child: "subprocess.Popen[bytes]", connection: Connection) -> None:
        self.runtime, self._connection = child, connection

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        log.note_call("ids = executor.enqueue_requests", list(map(executor_request, requests)))
        replies: list[Reply] = self.exchange(requests)
        for at, reply in enumerate(replies):
            log.note_reply(f"ids[{at}]", reply)
        return replies

    def exchange(self, message: object) -> Any:
        """Send the child a message, and give its answer."""
        try:
            self._connection.send(message)
            return self._connection.recv()
        except (EOFError, ConnectionError):
            status = self.runtime.wait()
            raise CheckFailed(
                "crash", f"the Executor's process ended with status {status}"
            ) from None


@contextmanager
def child_executor(
    configure: Callable[[], Any], engine: Engine, env: Mapping[str, str], cwd: Path
) -> Iterator[ChildExecutorClient]:
    """Start the child. `configure` gives its `ExecutorConfig`, and is imported from `cwd`."""
    ours, theirs = Pipe()
    command = [sys.executable, "-m", __name__, str(theirs.fileno())]
    child = subprocess.Popen(command, cwd=cwd, env=env, pass_fds=[theirs.fileno()])
    theirs.close()
    with child, ours:
        client = ChildExecutorClient(child, ours)
        client.max_batch_size = engine.limits.batch
        log.note_call(START, **executor_keywords(configure(), engine.decoder, engine.encoder))
        client.exchange((configure, engine.decoder, engine.encoder, client.max_batch_size))
        yield client


def _serve(connection: Connection) -> None:
    configure, decoder, encoder, max_batch_size = connection.recv()
    executor = start_executor(configure(), decoder, encoder)
    client = ExecutorClient(executor, max_batch_size)
    try:
        connection.send("started")
        while True:
            connection.send(client.generate(connection.recv()))
    except EOFError:
        executor.shutdown()


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
