"""The controller's hooks that open and close a run. It never imports torch or tensorrt_llm."""

from collections.abc import Generator
from typing import Any

import pytest

from trtllm_gate.errors import InputError
from trtllm_gate.jsonfile import to_json
from trtllm_gate.plugin.crew import Crew
from trtllm_gate.plugin.environment import canonical_target, export
from trtllm_gate.plugin.known_issues import configured_issues
from trtllm_gate.plugin.opening import identify_runtime, open_record
from trtllm_gate.plugin.options import loop_grace
from trtllm_gate.plugin.placement import Placement
from trtllm_gate.plugin.results import Results
from trtllm_gate.plugin.worker import Briefing
from trtllm_gate.probe import NOT_INSTALLED, is_installed
from trtllm_gate.record import Outcome
from trtllm_gate.summary import identity, summarize
from trtllm_gate.targets import INSTALLED

_ORDERLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            self._open(self._config)
        except InputError as error:
            raise pytest.UsageError(str(error)) from error

    def _open(self, config: pytest.Config) -> None:
        target, workers = canonical_target(config), len(config.option.tx)
        if target == INSTALLED and not is_installed():
            raise InputError(NOT_INSTALLED)
        if config.getoption("setuponly", False):
            raise InputError("--setup-only and --setup-plan would record tests that did not run")
        loop_grace(config)
        issues = configured_issues(config)
        self._path = export(config, target, workers)
        self._recorder = open_record(config, target, workers)
        self._runtime = identify_runtime(config, self._path, self._recorder)
        self._placement = Placement(self._runtime)
        self._crew = Crew(config, self._recorder)
        issues = [issue for issue in issues if issue.applies_to(self._runtime)]
        config.pluginmanager.register(Results(self._recorder, self._crew, issues))

    def pytest_report_header(self) -> str:
        return f"runtime: {identity(self._recorder.run)}"

    def pytest_configure_node(self, node: Any) -> None:
        station = self._crew.enlist(node.gateway.id)
        folders = str(self._recorder.work_dir), str(station.folder)
        runtime, device = self._placement.place(node.gateway.id)
        node.workerinput["gate"] = to_json(Briefing(runtime, self._path, *folders, device))

    def pytest_testnodedown(self, node: Any) -> None:
        self._placement.release(node.gateway.id)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if session.exitstatus not in _ORDERLY:
            self._crew.dismiss_all()  # or xdist would wait for workers that are stuck
        yield
        self._crew.dismiss_all()
        run = self._recorder.run
        answered = all(result.attempts for result in run.tests.values())
        run.complete = session.exitstatus in _ORDERLY and answered
        if session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = self._honest_status()
        self._recorder.save()

    def _honest_status(self) -> pytest.ExitCode:
        """pytest is content with skips alone, and does not notice a lost result."""
        run = self._recorder.run
        attempts = run.decisive().values()
        if run.problems or not run.complete:
            return pytest.ExitCode.TESTS_FAILED
        if not any(a.outcome is Outcome.PASSED or a.known_issue for a in attempts):
            self._recorder.add_problem("nothing-tested", "no test ran, so nothing is known")
            return pytest.ExitCode.NO_TESTS_COLLECTED
        return pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._config.getoption("no_summary"):
            return
        terminalreporter.write_sep("=", "trtllm-gate")
        for line in (*summarize(self._recorder.run), f"record and logs: {self._recorder.folder}"):
            terminalreporter.write_line(line)
