"""Retrying, under plain pytest, the wrong values that a release's known race may have caused.

Such a failure is first reported as expected. When all tests are done and the race test has failed,
a new worker runs those tests again with the GPU to itself, and that result counts. If the race
test has not failed, the first failure is reported after all. `trtllm-gate` makes its own retries.
"""

import copy
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from trtllm_gate.plugin.controller.recorder import Recorder
from trtllm_gate.plugin.controller.results import progress_of, worker_of
from trtllm_gate.plugin.controller.workers import WorkerPool
from trtllm_gate.records.known_issues import KnownIssue, explaining
from trtllm_gate.records.races import RACE, possible_strays, with_strays_named
from trtllm_gate.records.run import Attempt, Outcome, Result, Run


class Strays:
    def __init__(self, recorder: Recorder, pool: WorkerPool, issues: list[KnownIssue]) -> None:
        self._recorder, self._pool, self._issues = recorder, pool, issues
        self._held: dict[str, pytest.TestReport] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_first_failure = report.failed and report.nodeid not in self._held
        if not (is_first_failure and report.when == "call" and "gate" in vars(report)):
            return
        races = (explaining(self._issues, test, RACE) for test in self._recorder.run.tests)
        if (race := next(filter(None, races), None)) is None:
            return
        self._pool.read_notes(worker_of(report))
        details = self._recorder.details[report.nodeid]
        if _may_be_a_stray(replace(progress_of(report).attempt, details=details)):
            self._held[report.nodeid] = copy.copy(report)
            report.outcome = "skipped"
            report.wasxfail = f"it may be the known issue {race.id}, so it is judged at the end"

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        strays = [test for test in possible_strays(self._recorder.run) if test in self._held]
        for report in (report for test, report in self._held.items() if test not in strays):
            del vars(report)["gate"]  # the record has it already
            session.config.hook.pytest_runtest_logreport(report=report)
        if strays:
            self._run_alone(session.config.pluginmanager.get_plugin("dsession"), strays)
        return result

    def _run_alone(self, xdist: Any, tests: list[str]) -> None:
        """All workers have ended. xdist has no public way to start another."""
        xdist.sched.run_again(tests)
        xdist.shuttingdown = False
        xdist._clone_node(vars(self._held[tests[0]])["node"])
        while not xdist.session_finished:
            xdist.loop_once()


def _may_be_a_stray(attempt: Attempt) -> bool:
    """Whether a pass alone would leave nothing of it unexplained."""
    race = Result("", [Attempt(Outcome.FAILED, RACE, known_issue=RACE)])
    retried = Result("", [attempt, Attempt(Outcome.PASSED)])
    run = with_strays_named(Run("", "", True, None, {"race": race, "it": retried}))
    return all(part.known_issue for part in run.tests["it"].attempts[0].parts)
