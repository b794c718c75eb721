"""The thread that runs a batcher, and the mailboxes through which callers talk to it."""

import itertools
import threading
from collections import deque

from trtllm_gate.simulator.runtime.batcher import Batcher
from trtllm_gate.simulator.runtime.job import Job
from trtllm_gate.simulator.runtime.results import Response
from trtllm_gate.standins.bindings.results import IterationStats
from trtllm_gate.standins.errors import check, log

KEPT_STATS = 1000


class RequestLoop:
    def __init__(self, batcher: Batcher) -> None:
        self.batcher = batcher
        self.events = batcher.memory.cache.events
        self._changed = threading.Condition()
        self._ids = itertools.count(1)
        self._jobs: list[Job] = []
        self._cancelled: set[int] = set()
        self._responses: list[Response] = []
        self._stats: deque[IterationStats] = deque(maxlen=KEPT_STATS)
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, daemon=True)
        self._thread.start()

    def submit(self, jobs: list[Job]) -> list[int]:
        check(not self._stopping, "Shutdown called, cannot enqueue requests")
        with self._changed:
            for job in jobs:
                job.id = next(self._ids)
            self._jobs += jobs
            self._changed.notify_all()
        return [job.id for job in jobs]

    def cancel(self, request_id: int) -> None:
        with self._changed:
            self._cancelled.add(request_id)

    def responses(self, seconds: float | None, request_id: int | None = None) -> list[Response]:
        def wanted() -> list[Response]:
            return [each for each in self._responses if request_id in (None, each.request_id)]

        with self._changed:
            found = self._changed.wait_for(wanted, seconds)
            taken = set(found)
            self._responses = [each for each in self._responses if each not in taken]
            return found

    def stats(self) -> list[IterationStats]:
        with self._changed:
            return [self._stats.popleft() for _ in range(len(self._stats))]

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self._thread.join()

    def _loop(self) -> None:
        while self._exchange():
            try:
                if self.batcher.active:
                    self.batcher.step()
            except Exception as error:
                if self.batcher.settings.pytorch:
                    log("ERROR", f"Error in event loop: {error}")
                    return  # and nobody gets an answer
                self.batcher.fail_active(f"Encountered an error in forwardAsync function: {error}")

    def _exchange(self) -> bool:
        """Hand over what the last step produced, and wait for work. False when it must end."""
        batcher = self.batcher
        self.events.flush()
        with self._changed:
            if batcher.responses:
                self._changed.notify_all()
            self._stats += batcher.stats
            self._responses += batcher.responses
            batcher.stats, batcher.responses = [], []
            self._changed.wait_for(lambda: self._jobs or batcher.busy or self._stopping)
            batcher.queued += self._jobs
            self._jobs = []
            # In upstream's order: a request that is cancelled at once still takes one step.
            self._cancelled = {id_ for id_ in self._cancelled if not batcher.cancel(id_)}
            batcher.admit()
            return not self._stopping
