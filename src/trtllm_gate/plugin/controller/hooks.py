"""The controller's hooks that open and close a run. It never imports torch or tensorrt_llm."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from trtllm_gate.plugin.controller.machine import Machine
from trtllm_gate.plugin.controller.opening import identify_runtime, open_record, run_folder
from trtllm_gate.plugin.controller.remote import MachineLostError, Remotes
from trtllm_gate.plugin.controller.results import Results
from trtllm_gate.plugin.controller.strays import Strays
from trtllm_gate.plugin.controller.terminal import interrupt_on_signals, share_terminal
from trtllm_gate.plugin.controller.workers import WorkerPool
from trtllm_gate.plugin.options import cache_dir, canonical_target, configured_issues, loop_grace
from trtllm_gate.plugin.protocol import THIS_PROCESS, WorkerConfig
from trtllm_gate.plugin.user_inputs import gpus_per_worker
from trtllm_gate.plugin.variables import export, patch_for
from trtllm_gate.records.known_issues import issues_of
from trtllm_gate.records.races import with_strays_named
from trtllm_gate.records.run import INSTALLED, Outcome
from trtllm_gate.records.summary import identity, summarize
from trtllm_gate.storage.folders import EXTRA_FILES, RUN_FILES, Earlier, refuse_foreign
from trtllm_gate.targets import NOT_INSTALLED, is_installed
from trtllm_gate.util.console import warn
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import to_json
from trtllm_gate.util.pytest_options import with_joined_values

_ORDERLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class Controller:
    def __init__(self, config: pytest.Config, share_terminal: bool) -> None:
        self._config, self._share_terminal = config, share_terminal

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        try:
            self._open(self._config)
        except InputError as error:
            raise pytest.UsageError(str(error)) from error

    def _open(self, config: pytest.Config) -> None:
        target, self._remotes = canonical_target(config), Remotes(config)
        if target == INSTALLED and not is_installed():
            raise InputError(NOT_INSTALLED)
        loop_grace(config)  # so that a bad value is refused here, and not by each worker
        issues = configured_issues(config)
        path = export(
            patch_for(config), target, self._remotes.local_workers or 1, cache_dir(config)
        )
        folder = run_folder(config)
        refuse_foreign(folder, RUN_FILES)
        earlier = Earlier(folder, (*RUN_FILES, *EXTRA_FILES))
        self._recorder = open_record(config, folder, target, len(config.option.tx) or 1)
        if not config.option.gate_workers:  # the command does this itself, after its retries
            config.add_cleanup(lambda: self._settle(earlier))
        self._runtime = identify_runtime(config, path, self._recorder)
        work_dir = self._recorder.work_dir
        starts_dir = Path(config.option.gate_first_round or folder, work_dir.name)
        here = Machine(self._runtime, path, work_dir, gpus_per_worker(config), starts_dir)
        self._pool = WorkerPool(self._recorder, here)
        config.add_cleanup(here.close)
        config.add_cleanup(self._pool.retire_all)
        issues = issues_of(self._runtime, issues)
        config.pluginmanager.register(Results(self._recorder, self._pool, issues))
        if config.option.tx and not (config.option.gate_workers or config.option.maxfail):
            config.pluginmanager.register(Strays(self._recorder, self._pool, issues))

    def _settle(self, earlier: Earlier) -> None:
        """An earlier run in the folder is removed only for one that is complete and has tests."""
        run = self._recorder.run
        if run.complete and run.tests:
            earlier.remove()
        elif self._session.exitstatus == pytest.ExitCode.USAGE_ERROR and not run.problems:
            earlier.put_back()
        elif earlier.place:
            warn(f"the earlier run is kept in {earlier.place}")

    def register_this_process(self) -> WorkerConfig:
        return self._pool.register(THIS_PROCESS, via=None)

    def pytest_report_header(self) -> list[str]:
        lines = [f"runtime: {identity(self._recorder.run)}"]
        if self._config.option.tx and self._config.getoption("capture", None) == "no":
            lines.append("-s shows nothing of workers, whose output goes to the logs")
        return lines

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        interrupt_on_signals(self._config)
        # Workers read the arguments again, and would take a folder that exists by now for a test.
        given = self._config.invocation_params
        words = with_joined_values(list(map(str, given.args)), self._config.option.file_or_dir)
        self._config.invocation_params = replace(given, args=tuple(words))
        if self._share_terminal:
            share_terminal(self._config)
        try:
            self._pool.machines |= self._remotes.connect(self._recorder.run, self._runtime)
        except InputError as error:
            raise pytest.UsageError(str(error)) from error

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from trtllm_gate.plugin.controller.scheduler import SetupScheduling  # it needs xdist

        return SetupScheduling(config, log, self._recorder)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        worker_config = self._pool.register(node.gateway.id, node.gateway.spec.via)
        worker_config = replace(worker_config, has_terminal=self._share_terminal)
        node.workerinput["gate"] = to_json(worker_config)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self) -> None:
        """xdist does not count a dead worker towards -x and --maxfail."""
        xdist: Any = self._config.pluginmanager.get_plugin("dsession")
        if xdist and self._session.shouldfail:
            xdist.shouldstop = self._session.shouldfail

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        except MachineLostError as error:
            # xdist cannot go on without a machine, since it insists on replacing each dead worker.
            self._recorder.add_problem("host-lost", str(error))
            pytest.exit(str(error), returncode=pytest.ExitCode.INTERRUPTED)
        except KeyboardInterrupt as stop:
            # xdist ends the run after -x as if by Ctrl-C, where plain pytest exits with status 1.
            if session.shouldfail and type(stop) is not KeyboardInterrupt:
                raise session.Failed(session.shouldfail) from None
            raise

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        # xdist is about to wait for workers, stuck or not, and to hang up on other machines.
        self._pool.retire_all(spare_local=session.exitstatus in _ORDERLY)
        self._remotes.hang_up()
        yield
        self._pool.retire_all()
        run = self._recorder.run
        answered = all(result.attempts for result in run.tests.values())
        run.complete = session.exitstatus in _ORDERLY and answered
        if session.exitstatus == pytest.ExitCode.OK and not self._config.option.setuponly:
            session.exitstatus = self._exit_status()
        self._recorder.save()
        self._recorder.save_timings()

    def _exit_status(self) -> pytest.ExitCode:
        """pytest is content with skips alone, and does not notice a lost result."""
        run = self._recorder.run
        attempts = with_strays_named(run).decisive().values()
        has_failed = any(a.outcome.failing and not a.known_issue for a in attempts)
        if has_failed or run.problems or not run.complete:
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
