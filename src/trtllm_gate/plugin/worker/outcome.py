"""One test in a worker: what each of its phases adds to its outcome."""

import os

import pytest

from trtllm_gate.plugin import failures
from trtllm_gate.plugin.failures import SHOWN_LOG_BYTES, attach_log, show_failure
from trtllm_gate.plugin.worker.requirements import NotTestable, Unsupported
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import NOT_TESTABLE, Attempt, Outcome
from trtllm_gate.records.signatures import Sightings, Trait, find, having
from trtllm_gate.util.logs import excerpt
from trtllm_gate.util.redact import redact
from trtllm_gate.watchdog.log_scanner import FLOOD_MESSAGE, LogScanner
from trtllm_gate.watchdog.status_dir import StatusDir


class OutcomeTracker:
    def __init__(
        self, item: pytest.Item, status_dir: StatusDir, log_start: int, issues: list[KnownIssue]
    ) -> None:
        self._item, self._status_dir, self._issues = item, status_dir, issues
        self.scanner = LogScanner(status_dir.log, log_start)
        self.attempt = Attempt(Outcome.PASSED)
        self._seen: Sightings = {}

    @property
    def runtime_is_suspect(self) -> bool:
        """Whether the runtime is not to be trusted again."""
        return self.attempt.outcome.failing or bool(failures.fatal(self.scanner.advance()))

    def judge(self, report: pytest.TestReport, error: BaseException | None) -> None:
        known = failures.fatal(self._seen)
        raised = find(failures.exception_text(error)) if error else {}
        self._seen = raised | self.scanner.advance() | self._seen
        self._leave_if_unfit(report)
        newly_fatal = failures.fatal(self._seen) - known
        if report.failed and not newly_fatal and self._is_outdated(error):
            self._set_aside(report, error)
        elif report.failed or newly_fatal:
            self._fail(report, error)
        elif report.skipped and not self.attempt.outcome.failing:
            self.attempt = _from_skip(error)

    def _fail(self, report: pytest.TestReport, error: BaseException | None) -> None:
        failure = Attempt(Outcome.FAILED, "failed", report.longreprtext)
        if error and report.failed:
            failure = failures.from_exception(error)
        before, test = self.attempt, self._item.nodeid
        self.attempt = failures.diagnose(test, before, failure, self._seen, self._issues)
        show_failure(report, before, self.attempt)
        log = self.scanner
        attach_log(report, excerpt(log.path, log.start, log.end, SHOWN_LOG_BYTES))

    def _is_outdated(self, error: BaseException | None) -> bool:
        private = self._item.get_closest_marker("private_api") is not None
        unblemished = not self.attempt.outcome.failing
        return private and unblemished and isinstance(error, failures.API_ERRORS)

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
        self._status_dir.announce_death(death)
        os._exit(1)


def _from_skip(error: BaseException | None) -> Attempt:
    if isinstance(error, NotTestable):
        reason = redact(error.reason)
        return Attempt(Outcome.NOT_APPLICABLE, NOT_TESTABLE, reason, capability=error.capability)
    if isinstance(error, Unsupported):
        reason = redact(error.reason)
        return Attempt(Outcome.UNSUPPORTED, message=reason, capability=error.capability)
    return Attempt(Outcome.SKIPPED, message=redact(str(error)))
