"""The controller's view of its workers, on whichever machines they are."""

from contextlib import suppress

from trtllm_gate.plugin.host import Host
from trtllm_gate.plugin.recorder import Recorder
from trtllm_gate.plugin.worker import Briefing
from trtllm_gate.redact import redact
from trtllm_gate.watchdog.logs import KEPT_LOG_BYTES


class Crew:
    def __init__(self, recorder: Recorder, here: Host) -> None:
        self._recorder = recorder
        self.hosts: dict[str | None, Host] = {None: here}  # by the gateway that leads there
        self.workers: dict[str, Host] = {}

    def enlist(self, worker: str, via: str | None) -> Briefing:
        briefing = self.hosts[via].enlist(worker)
        self.workers[worker] = self.hosts[via]
        return briefing

    def log(self, worker: str, span: range, limit: int = KEPT_LOG_BYTES) -> str:
        """Redacted once more, since another machine does not know this one's secrets."""
        text = self.workers[worker].excerpt(worker, span.start, span.stop, limit) if span else ""
        return redact(text)

    def read_notes(self, worker: str) -> None:
        self._recorder.add_notes(self.workers[worker].notes(worker))

    def abandon(self, configuration: str) -> None:
        for host in self.hosts.values():
            host.abandon(configuration)

    def dismiss(self, worker: str) -> None:
        host = self.workers[worker]
        try:
            size = host.stop(worker)
            self.read_notes(worker)
            self._recorder.keep_log(worker, self.log(worker, range(size)))
        finally:
            del self.workers[worker]
            host.remove(worker)

    def dismiss_all(self, spare_local: bool = False) -> None:
        for worker, host in list(self.workers.items()):
            if not (spare_local and host is self.hosts[None]):
                with suppress(OSError):  # a full disk or a lost host must not spare the others
                    self.dismiss(worker)
