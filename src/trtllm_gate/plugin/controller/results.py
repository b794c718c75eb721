"""The controller's hooks that turn reports and dead workers into the record."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import pytest

from trtllm_gate.plugin.controller.crash_counter import CrashCounter
from trtllm_gate.plugin.controller.machine import CrashReport
from trtllm_gate.plugin.controller.recorder import Recorder
from trtllm_gate.plugin.controller.workers import WorkerPool
from trtllm_gate.plugin.failures import SHOWN_LOG_BYTES, attach_log, show_failure
from trtllm_gate.plugin.findings import Findings
from trtllm_gate.plugin.protocol import STARTING, THIS_PROCESS, Progress
from trtllm_gate.plugin.rejections import collection_problem
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import Attempt, Outcome, Span
from trtllm_gate.util.jsonfile import decode

_DEATHS_OUTSIDE_TESTS = 2


class Results:
    def __init__(self, recorder: Recorder, pool: WorkerPool, issues: list[KnownIssue]) -> None:
        self._recorder, self._pool, self._issues = recorder, pool, issues
        self._crash_counter = CrashCounter(pool.abandon)
        self._reports: dict[str, list[pytest.TestReport]] = {}
        self._crashes: dict[str, CrashReport] = {}
        self._deaths_outside_tests = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._pool.read_notes(node.gateway.id)
        self._recorder.expect(ids, self._issues)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """This is called only when the tests run in this process."""
        self._pool.read_notes(THIS_PROCESS)
        self._recorder.expect([item.nodeid for item in session.items], self._issues)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """A module that is skipped whole hides its tests just as one that is broken does."""
        if not report.passed:
            problem = collection_problem(report, self._recorder.run.runtime)
            self._recorder.add_problem(problem.kind, problem.message, problem.signature)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if "gate" not in vars(report):
            return
        self._reports.setdefault(report.nodeid, []).append(report)
        if report.when == "teardown":
            reports, progress = self._reports.pop(report.nodeid), progress_of(report)
            attempt = progress.attempt
            if attempt.outcome is Outcome.PASSED and all(each.when != "call" for each in reports):
                attempt = Attempt(Outcome.SKIPPED, message="only its fixtures ran")
            attempt.seconds = round(sum(phase.duration for phase in reports), 3)
            attempt.configuration = progress.configuration
            self._finish(report, attempt, range(progress.log_start, progress.log_end))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        worker = node.gateway.id
        if error == "keyboard-interrupt":
            # xdist would call this a crash, and run the other tests in a new worker.
            reason = f"{worker} was ended by Ctrl-C, pytest.exit() or quitting the debugger"
            pytest.exit(reason, returncode=pytest.ExitCode.INTERRUPTED)
        if not error or worker not in self._pool.workers:
            return
        # A dead worker's log is kept until the next death, since xdist reports its test later.
        for earlier in self._crashes.keys() & self._pool.workers.keys():
            self._pool.retire(earlier)
        crash = self._crashes[worker] = self._pool.workers[worker].examine(worker)
        if not crash.state.test:
            self._died_outside_a_test(worker, crash)
        elif crash.state.activity == STARTING:  # now, before another worker is given its tests
            crash.findings.in_start, start = True, Findings(in_start=True)
            start.add(crash.state.test, crash.death, crash.seen, [])
            self._pool.add_failed_start(crash.state.configuration, start.latest)
            self._recorder.run.starts.append(Span(crash.state.configuration, crash.seconds))

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        worker = worker_of(report)
        if (crash := self._crashes.get(worker)) is None:
            return
        reports, state = self._reports.pop(crashitem, []), crash.state
        before = progress_of(reports[-1]).attempt if reports else Attempt(Outcome.PASSED)
        read_log = partial(self._pool.log, worker, crash.span)
        crash.findings.add(crashitem, crash.death, crash.seen, self._issues, read_log)
        attempt = crash.findings.attempt()
        if state.test == crashitem:
            attempt.seconds = round(crash.seconds, 3)
            attempt.configuration = state.configuration
        counted = any(phase.when == "call" or not phase.passed for phase in reports)
        report.when, report.longrepr = "teardown" if counted else "call", None
        show_failure(report, before, attempt)
        attach_log(report, self._pool.log(worker, crash.span, SHOWN_LOG_BYTES))
        self._finish(report, attempt, crash.span)

    def _finish(self, report: pytest.TestReport, attempt: Attempt, span: range) -> None:
        worker = worker_of(report)
        self._pool.read_notes(worker)
        self._crash_counter.count(report.nodeid, attempt)
        calls = self._pool.calls(worker, report.nodeid) if attempt.outcome.failing else ""
        self._recorder.add_attempt(report.nodeid, attempt, self._pool.log(worker, span), calls)
        if attempt.seconds or not attempt.outcome.died:
            self._deaths_outside_tests = 0

    def _died_outside_a_test(self, worker: str, crash: CrashReport) -> None:
        """xdist would replace a worker that cannot start, for ever."""
        self._deaths_outside_tests += 1
        if self._deaths_outside_tests >= _DEATHS_OUTSIDE_TESTS:
            log = self._pool.log(worker, crash.span, 6000)
            message = f"workers keep dying outside any test: {crash.death.message}"
            self._recorder.add_problem("workers-died", message, crash.death.signature)
            self._pool.retire_all()
            pytest.exit(f"{message}\n{log}", returncode=pytest.ExitCode.TESTS_FAILED)


def progress_of(report: pytest.TestReport) -> Progress:
    return decode(Progress, json.loads(vars(report)["gate"]))


def worker_of(report: pytest.TestReport) -> str:
    node = vars(report).get("node")
    return str(node.gateway.id) if node else THIS_PROCESS
