"""One test in a worker: what each of its phases adds to its outcome."""

import os
from dataclasses import replace

import pytest

from trtllm_gate.plugin import failures
from trtllm_gate.plugin.failures import SHOWN_LOG_BYTES, attach_log, show_failure
from trtllm_gate.plugin.findings import Findings, not_started
from trtllm_gate.plugin.rejections import with_blame
from trtllm_gate.plugin.worker.damage import Damage, can_upset_the_shutdown, damage_of
from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.output import flush
from trtllm_gate.plugin.worker.runtimes import CONFIGURATION_NAME, LIVE_RUNTIME, LiveRuntime
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import NOT_TESTABLE, Attempt, Outcome
from trtllm_gate.records.signatures import (
    API_MISMATCH,
    CANNOT_START,
    REFUSED,
    CheckFailed,
    Sightings,
    Trait,
    find,
    having,
)
from trtllm_gate.testkit.outcomes import NotTestable, Refused, Unsupported
from trtllm_gate.util.jsonfile import to_json
from trtllm_gate.util.logs import KEPT_LOG_BYTES, excerpt
from trtllm_gate.util.redact import redact
from trtllm_gate.watchdog.log_scanner import FLOOD_MESSAGE, LogScanner


class NotStarted(Exception):
    """Ends a test whose runtime has had all its tries."""

    def __init__(self, first: Attempt) -> None:
        super().__init__("its runtime could not start, and is not tried again")
        self.first = first


class OutcomeTracker:
    def __init__(
        self, item: pytest.Item, worker: Worker, log_start: int, issues: list[KnownIssue]
    ) -> None:
        self._item, self._worker, self._issues = item, worker, issues
        self.scanner = LogScanner(worker.status_dir.log, log_start)
        self._findings = Findings(log_start=log_start)
        self._shown = Attempt(Outcome.PASSED)  # what the reports so far have said
        self._since_settled = LogScanner(worker.status_dir.log, log_start)
        self._seen: Sightings = {}  # since the last settled failure
        self._fatal: set[str] = set()  # in the whole test

    @property
    def attempt(self) -> Attempt:
        return self._findings.attempt()

    @property
    def damage(self) -> Damage:
        logged = self._fatal | failures.fatal(self.scanner.advance())
        return damage_of(self.attempt, logged, self._issues)

    def keep(self, error: CheckFailed) -> None:
        """Judge a failure that the test goes on from. With the loop dead, it cannot go on."""
        __tracebackhide__ = True
        flush()
        self._look(error)
        if having(Trait.DEAD_LOOP, self._seen) or having(Trait.POISON, self._seen):
            raise error
        self._add(failures.from_exception(error))
        self._settle()

    def judge(self, report: pytest.TestReport, error: BaseException | None) -> None:
        newly_fatal = self._look(error)
        started = report.when == "setup" and self._live.started_for is self._item
        is_up = self._live.configuration is not None and not having(Trait.DEAD_LOOP, self._seen)
        if failed_start := started and not is_up and (report.failed or newly_fatal):
            self._fail_to_start(report, error)
        elif started and is_up:
            self._worker.failed_starts.forget(self._item.stash[CONFIGURATION_NAME])
        self._exit_if_unusable(report)
        if isinstance(error, NotStarted):
            self._findings.latest = not_started(self._item.nodeid, error.first, self._issues)
            report.longrepr = None
        elif not failed_start:
            self._judge_phase(report, error, newly_fatal)
        self._show(report)

    def _judge_phase(
        self, report: pytest.TestReport, error: BaseException | None, newly_fatal: bool
    ) -> None:
        if report.failed and not newly_fatal and self._private_api_changed(error):
            self._mark_not_applicable(report, error)
        elif report.failed or newly_fatal:
            self._fail(report, error)
        elif report.skipped and not self._findings.latest.outcome.failing:
            self._findings.latest = _from_skip(error)

    @property
    def _live(self) -> LiveRuntime:
        return self._item.config.stash[LIVE_RUNTIME]

    def _look(self, error: BaseException | None) -> bool:
        """Take in the error and the log. Says whether they hold a fatal signature that is new."""
        self.scanner.advance()
        raised = find(failures.exception_text(error)) if error else {}
        self._seen = raised | self._since_settled.advance() | self._seen
        new = failures.fatal(self._seen) - self._fatal
        self._fatal |= new
        return bool(new)

    def _fail(self, report: pytest.TestReport, error: BaseException | None) -> None:
        self._add(_failure_of(report, error))
        latest = self._findings.latest
        harmless = not self._fatal and not can_upset_the_shutdown(latest.signature)
        if latest.known_issue and harmless:
            self._settle()

    def _fail_to_start(self, report: pytest.TestReport, error: BaseException | None) -> None:
        self._findings.in_start, failure = True, _failure_of(report, error)
        is_unnamed = failure.signature == type(error).__name__
        self._add(replace(failure, signature=CANNOT_START) if is_unnamed else failure)
        name = self._item.stash[CONFIGURATION_NAME]
        self._worker.failed_starts.add(name, self._findings.latest)

    def _add(self, failure: Attempt) -> None:
        findings = self._findings
        findings.add(self._item.nodeid, failure, self._seen, self._issues, self._log)
        if findings.latest.signature == API_MISMATCH and not findings.latest.known_issue:
            log, runtime = self._log(SHOWN_LOG_BYTES), self._worker.runtime
            findings.latest = with_blame(findings.latest, log, self._item, runtime)
        self._worker.clock.update(findings=to_json(findings))  # in case the worker dies

    def _settle(self) -> None:
        self._findings.settle(end := self._since_settled.end)
        self._since_settled, self._seen = LogScanner(self.scanner.path, end), {}
        self._worker.clock.update(findings=to_json(self._findings))

    def _show(self, report: pytest.TestReport) -> None:
        attempt = self.attempt
        if attempt.outcome.failing and (report.failed or attempt != self._shown):
            if report.when == "setup" and report.passed and not self._fatal:
                return  # a fixture went on past a failure, and so does the test
            show_failure(report, self._shown, attempt)
            if self._worker.clock.watched:  # otherwise pytest has shown or captured the output
                attach_log(report, self._log(SHOWN_LOG_BYTES))
            self._shown = attempt

    def _log(self, limit: int = KEPT_LOG_BYTES) -> str:
        return excerpt(self.scanner.path, self.scanner.start, self.scanner.end, limit)

    def _private_api_changed(self, error: BaseException | None) -> bool:
        private = self._item.get_closest_marker("private_api") is not None
        failed = self._findings.latest.outcome.failing
        return private and not failed and failures.is_rejected_call(error)

    def _mark_not_applicable(self, report: pytest.TestReport, error: BaseException | None) -> None:
        reason = redact(f"the private API has changed: {error!r}")
        self._findings.latest = Attempt(Outcome.NOT_APPLICABLE, message=reason)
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


def _failure_of(report: pytest.TestReport, error: BaseException | None) -> Attempt:
    if error and report.failed:
        return failures.from_exception(error)
    return Attempt(Outcome.FAILED, "failed", report.longreprtext)


def _from_skip(error: BaseException | None) -> Attempt:
    if isinstance(error, NotTestable):
        reason = redact(error.reason)
        return Attempt(Outcome.NOT_APPLICABLE, NOT_TESTABLE, reason, capability=error.capability)
    if isinstance(error, Unsupported):
        reason = redact(error.reason)
        signature = REFUSED if isinstance(error, Refused) else ""
        return Attempt(Outcome.UNSUPPORTED, signature, reason, capability=error.capability)
    return Attempt(Outcome.SKIPPED, message=redact(str(error)))
