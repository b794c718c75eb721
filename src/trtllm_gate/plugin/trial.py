"""One test in a worker: what each of its phases adds to its outcome."""

import os
from dataclasses import dataclass

import pytest

from trtllm_gate.checks.signatures import Sightings, Trait, find, having
from trtllm_gate.known_issues import KnownIssue
from trtllm_gate.plugin import diagnosis
from trtllm_gate.plugin.reports import SHOWN_LOG_BYTES, attach_log, show_failure
from trtllm_gate.plugin.requirements import Unsupported
from trtllm_gate.record import Attempt, Outcome
from trtllm_gate.redact import redact
from trtllm_gate.watchdog.logs import FLOOD_MESSAGE, LogScanner, excerpt
from trtllm_gate.watchdog.station import Station


@dataclass(frozen=True)
class Progress:
    """Travels with each report, from the worker to the controller."""

    attempt: Attempt
    configuration: str
    log_start: int
    log_end: int


class Trial:
    def __init__(
        self, item: pytest.Item, station: Station, log_start: int, issues: list[KnownIssue]
    ) -> None:
        self._item, self._station, self._issues = item, station, issues
        self.scanner = LogScanner(station.log, log_start)
        self.attempt = Attempt(Outcome.PASSED)
        self._seen: Sightings = {}

    @property
    def spoilt(self) -> bool:
        """Whether the runtime is not to be trusted again."""
        return self.attempt.outcome.failing or bool(diagnosis.fatal(self.scanner.advance()))

    def judge(self, report: pytest.TestReport, error: BaseException | None) -> None:
        known = diagnosis.fatal(self._seen)
        raised = find(diagnosis.exception_text(error)) if error else {}
        self._seen = raised | self.scanner.advance() | self._seen
        self._leave_if_unfit(report)
        newly_fatal = diagnosis.fatal(self._seen) - known
        if report.failed and not newly_fatal and self._is_outdated(error):
            self._set_aside(report, error)
        elif report.failed or newly_fatal:
            self._fail(report, error)
        elif report.skipped and not self.attempt.outcome.failing:
            self.attempt = _from_skip(error)

    def _fail(self, report: pytest.TestReport, error: BaseException | None) -> None:
        failure = Attempt(Outcome.FAILED, "failed", report.longreprtext)
        if error and report.failed:
            failure = diagnosis.from_exception(error)
        before, test = self.attempt, self._item.nodeid
        self.attempt = diagnosis.diagnose(test, before, failure, self._seen, self._issues)
        show_failure(report, before, self.attempt)
        log = self.scanner
        attach_log(report, excerpt(log.path, log.start, log.end, SHOWN_LOG_BYTES))

    def _is_outdated(self, error: BaseException | None) -> bool:
        private = self._item.get_closest_marker("private_api") is not None
        unblemished = not self.attempt.outcome.failing
        return private and unblemished and isinstance(error, diagnosis.API_ERRORS)

    def _set_aside(self, report: pytest.TestReport, error: BaseException | None) -> None:
        reason = redact(f"the private API has changed: {error!r}")
        self.attempt = Attempt(Outcome.NOT_APPLICABLE, message=reason)
        report.outcome = "skipped"
        report.longrepr = (str(self._item.path), (report.location[1] or 0) + 1, reason)

    def _leave_if_unfit(self, report: pytest.TestReport) -> None:
        """Only a new process gets a new CUDA context. The controller reports this test."""
        if poisons := having(Trait.POISON, self._seen):
            lines = "\n".join(self._seen.values())
            # The controller scans as far as the blank line, which spares it the source code.
            text = f"the worker was replaced after a CUDA error\n{lines}\n\n{report.longreprtext}"
            death = Attempt(Outcome.CRASHED, poisons[0].id, text)
        elif self.scanner.flooded:
            death = Attempt(Outcome.CRASHED, "log-flood", FLOOD_MESSAGE)
        else:
            return
        self._station.announce_death(death)
        os._exit(1)


def _from_skip(error: BaseException | None) -> Attempt:
    if isinstance(error, Unsupported):
        reason = redact(error.reason)
        return Attempt(Outcome.UNSUPPORTED, message=reason, capability=error.capability)
    return Attempt(Outcome.SKIPPED, message=redact(str(error)))
