"""One test in a worker: what each of its phases adds to its outcome."""

import os

import pytest

from trtllm_gate.plugin import failures
from trtllm_gate.plugin.failures import SHOWN_LOG_BYTES, attach_log, show_failure
from trtllm_gate.plugin.rejections import with_blame
from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.requirements import NotTestable, Unsupported
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import NOT_TESTABLE, Attempt, Outcome
from trtllm_gate.records.signatures import API_MISMATCH, Sightings, Trait, find, having
from trtllm_gate.util.logs import excerpt
from trtllm_gate.util.redact import redact
from trtllm_gate.watchdog.log_scanner import FLOOD_MESSAGE, LogScanner

# After these, requests or blocks may be left in the runtime, and would fail the next test.
_LEAVE_WORK_BEHIND = ("no-response", "extra-response", "kv-leak", "timeout", "engine-step")


class OutcomeTracker:
    def __init__(
        self, item: pytest.Item, worker: Worker, log_start: int, issues: list[KnownIssue]
    ) -> None:
        self._item, self._worker, self._issues = item, worker, issues
        self.scanner = LogScanner(worker.status_dir.log, log_start)
        self.attempt = Attempt(Outcome.PASSED)
        self._seen: Sightings = {}

    @property
    def runtime_is_suspect(self) -> bool:
        """A start takes a minute, so a runtime that failed only as it is known to is kept."""
        if failures.fatal(self._seen | self.scanner.advance()):
            return True
        if self.attempt.known_issue:
            return self.attempt.signature in _LEAVE_WORK_BEHIND or self._issue_can_be_fatal()
        return self.attempt.outcome.failing

    def _issue_can_be_fatal(self) -> bool:
        """Such a bug damages the runtime even when it shows only as a wrong token."""
        fatal = {signature.id for signature in having(Trait.FATAL)}
        issue = next(each for each in self._issues if each.id == self.attempt.known_issue)
        return not fatal.isdisjoint(issue.signatures)

    def judge(self, report: pytest.TestReport, error: BaseException | None) -> None:
        already_fatal = failures.fatal(self._seen)
        raised = find(failures.exception_text(error)) if error else {}
        self._seen = raised | self.scanner.advance() | self._seen
        self._exit_if_unusable(report)
        newly_fatal = failures.fatal(self._seen) - already_fatal
        if report.failed and not newly_fatal and self._private_api_changed(error):
            self._mark_not_applicable(report, error)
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
        log = excerpt(self.scanner.path, self.scanner.start, self.scanner.end, SHOWN_LOG_BYTES)
        if self.attempt.signature == API_MISMATCH and not self.attempt.known_issue:
            self.attempt = with_blame(self.attempt, log, self._item, self._worker.runtime)
        show_failure(report, before, self.attempt)
        if self._worker.clock.watched:  # otherwise pytest has shown or captured the output itself
            attach_log(report, log)

    def _private_api_changed(self, error: BaseException | None) -> bool:
        private = self._item.get_closest_marker("private_api") is not None
        return private and not self.attempt.outcome.failing and failures.is_rejected_call(error)

    def _mark_not_applicable(self, report: pytest.TestReport, error: BaseException | None) -> None:
        reason = redact(f"the private API has changed: {error!r}")
        self.attempt = Attempt(Outcome.NOT_APPLICABLE, message=reason)
        report.outcome = "skipped"
        report.longrepr = (str(self._item.path), (report.location[1] or 0) + 1, reason)

    def _exit_if_unusable(self, report: pytest.TestReport) -> None:
        """Only a new process gets a new CUDA context. The controller reports this test."""
        poisons = having(Trait.POISON, self._seen)
        if not self._worker.clock.watched:
            if poisons:
                self._item.session.shouldfail = "after a CUDA error this process cannot use the GPU"
            return
        if poisons:
            lines = "\n".join(self._seen.values())
            # The controller looks for signatures up to the blank line, and so not in source code.
            text = f"the worker was replaced after a CUDA error\n{lines}\n\n{report.longreprtext}"
            death = Attempt(Outcome.CRASHED, poisons[0].id, text)
        elif self.scanner.flooded:
            death = Attempt(Outcome.CRASHED, "log-flood", FLOOD_MESSAGE)
        else:
            return
        self._worker.status_dir.announce_death(death)
        os._exit(1)


def _from_skip(error: BaseException | None) -> Attempt:
    if isinstance(error, NotTestable):
        reason = redact(error.reason)
        return Attempt(Outcome.NOT_APPLICABLE, NOT_TESTABLE, reason, capability=error.capability)
    if isinstance(error, Unsupported):
        reason = redact(error.reason)
        return Attempt(Outcome.UNSUPPORTED, message=reason, capability=error.capability)
    return Attempt(Outcome.SKIPPED, message=redact(str(error)))
