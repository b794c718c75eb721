"""The workers of all machines, by name: their logs and notes, and ending them."""

import json
from contextlib import suppress

from trtllm_gate.plugin.controller.machine import Machine
from trtllm_gate.plugin.controller.recorder import Recorder
from trtllm_gate.plugin.protocol import WorkerConfig
from trtllm_gate.records.run import Attempt
from trtllm_gate.util.jsonfile import to_json
from trtllm_gate.util.logs import KEPT_LOG_BYTES
from trtllm_gate.util.redact import redact, redact_data, secrets


class WorkerPool:
    def __init__(self, recorder: Recorder, here: Machine) -> None:
        self._recorder = recorder
        self.machines: dict[str | None, Machine] = {None: here}  # by the gateway that leads there
        self.workers: dict[str, Machine] = {}

    def register(self, worker: str, via: str | None) -> WorkerConfig:
        worker_config = self.machines[via].register(worker)
        self.workers[worker] = self.machines[via]
        return worker_config

    def log(self, worker: str, span: range, limit: int = KEPT_LOG_BYTES) -> str:
        """Redacted once more, since another machine does not know this one's secrets."""
        text = self.workers[worker].excerpt(worker, span.start, span.stop, limit) if span else ""
        return redact(text)

    def calls(self, worker: str, test: str) -> str:
        """A failed test's call log, without secrets, and without a last line that was cut."""
        lines, hidden = self.workers[worker].take_calls(worker, test).split("\n")[:-1], secrets()
        return "".join(json.dumps(redact_data(json.loads(it), hidden)) + "\n" for it in lines)

    def read_notes(self, worker: str) -> None:
        self._recorder.add_notes(self.workers[worker].notes(worker))

    def abandon(self, configuration: str) -> None:
        for machine in self.machines.values():
            machine.abandon(configuration)

    def add_failed_start(self, configuration: str, failure: Attempt) -> None:
        for machine in self.machines.values():
            machine.add_failed_start(configuration, to_json(failure))

    def retire(self, worker: str) -> None:
        """End a worker and all that it started, and keep its whole log."""
        machine = self.workers[worker]
        try:
            size = machine.stop(worker)
            self.read_notes(worker)
            self._recorder.keep_log(worker, self.log(worker, range(size)))
        finally:
            del self.workers[worker]
            machine.remove(worker)

    def retire_all(self, spare_local: bool = False) -> None:
        for worker, machine in list(self.workers.items()):
            if not (spare_local and machine is self.machines[None]):
                with suppress(OSError):  # a full disk or a lost machine must not spare the others
                    self.retire(worker)
