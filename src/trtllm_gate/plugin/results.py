"""The controller's hooks that turn reports and dead workers into the record."""

import json
from collections.abc import Sequence
from typing import Any

import pytest

from trtllm_gate.jsonfile import decode
from trtllm_gate.known_issues import KnownIssue
from trtllm_gate.plugin.crew import Crew
from trtllm_gate.plugin.deaths import DeathToll
from trtllm_gate.plugin.diagnosis import diagnose
from trtllm_gate.plugin.host import Autopsy
from trtllm_gate.plugin.recorder import Recorder
from trtllm_gate.plugin.reports import SHOWN_LOG_BYTES, attach_log, show_failure
from trtllm_gate.plugin.runtimes import STARTING
from trtllm_gate.plugin.trial import Progress
from trtllm_gate.record import Attempt, Outcome

_DEATHS_OUTSIDE_TESTS = 2


class Results:
    def __init__(self, recorder: Recorder, crew: Crew, issues: list[KnownIssue]) -> None:
        self._recorder, self._crew, self._issues = recorder, crew, issues
        self._toll = DeathToll(crew.abandon)
        self._reports: dict[str, list[pytest.TestReport]] = {}
        self._autopsies: dict[str, Autopsy] = {}
        self._deaths_outside_tests = 0

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._recorder.expect(ids, self._issues)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """A module that is skipped whole hides its tests just as one that is broken does."""
        last_line = report.longreprtext.strip().rpartition("\n")[2]
        message = f"{report.nodeid} was not collected: {last_line}"
        self._recorder.add_problem("collection-error", message)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if "gate" not in vars(report):
            return
        self._reports.setdefault(report.nodeid, []).append(report)
        if report.when == "teardown":
            reports, progress = self._reports.pop(report.nodeid), _progress(report)
            attempt = progress.attempt
            attempt.seconds = round(sum(phase.duration for phase in reports), 3)
            attempt.configuration = progress.configuration
            self._finish(report, attempt, range(progress.log_start, progress.log_end))

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        worker = node.gateway.id
        if not error or error == "keyboard-interrupt" or worker not in self._crew.workers:
            return
        for earlier in self._autopsies.keys() & self._crew.workers.keys():
            self._crew.dismiss(earlier)
        autopsy = self._autopsies[worker] = self._crew.workers[worker].examine(worker)
        if not autopsy.state.test:
            self._died_outside_a_test(worker, autopsy)

    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        worker = _worker(report)
        if (autopsy := self._autopsies.get(worker)) is None:
            return
        reports, state = self._reports.pop(crashitem, []), autopsy.state
        before = _progress(reports[-1]).attempt if reports else Attempt(Outcome.PASSED)
        attempt = diagnose(crashitem, before, autopsy.death, autopsy.seen, self._issues)
        if state.test == crashitem:
            attempt.seconds = round(autopsy.seconds, 3)
            attempt.configuration = state.configuration
        counted = any(phase.when == "call" or not phase.passed for phase in reports)
        report.when, report.longrepr = "teardown" if counted else "call", None
        show_failure(report, before, attempt)
        attach_log(report, self._crew.log(worker, autopsy.span, SHOWN_LOG_BYTES))
        self._finish(report, attempt, autopsy.span, starting=state.activity == STARTING)

    def _finish(
        self, report: pytest.TestReport, attempt: Attempt, span: range, starting: bool = False
    ) -> None:
        worker = _worker(report)
        self._crew.read_notes(worker)
        self._toll.count(report.nodeid, attempt, starting)
        self._recorder.add_attempt(report.nodeid, attempt, self._crew.log(worker, span))
        if attempt.seconds or not attempt.outcome.died:
            self._deaths_outside_tests = 0

    def _died_outside_a_test(self, worker: str, autopsy: Autopsy) -> None:
        """xdist would replace a worker that cannot start, for ever."""
        self._deaths_outside_tests += 1
        if self._deaths_outside_tests >= _DEATHS_OUTSIDE_TESTS:
            log = self._crew.log(worker, autopsy.span, 6000)
            message = f"workers keep dying outside any test: {autopsy.death.message}"
            self._recorder.add_problem("workers-died", message, autopsy.death.signature)
            self._crew.dismiss_all()
            pytest.exit(f"{message}\n{log}", returncode=pytest.ExitCode.TESTS_FAILED)


def _progress(report: pytest.TestReport) -> Progress:
    return decode(Progress, json.loads(vars(report)["gate"]))


def _worker(report: pytest.TestReport) -> str:
    return str(vars(report)["node"].gateway.id)
