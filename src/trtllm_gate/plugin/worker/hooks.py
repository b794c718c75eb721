"""The worker's hooks: a deadline for every phase, and an outcome for every report."""

import os
import sys
import time
import warnings
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from trtllm_gate.plugin.failures import redact_report
from trtllm_gate.plugin.options import configured_issues, loop_grace
from trtllm_gate.plugin.protocol import Progress, WorkerConfig, check_not_abandoned
from trtllm_gate.plugin.worker import tries
from trtllm_gate.plugin.worker.collection import Collector, is_alone
from trtllm_gate.plugin.worker.damage import Damage
from trtllm_gate.plugin.worker.fixtures import WORKER, Worker
from trtllm_gate.plugin.worker.inventory import Inventory
from trtllm_gate.plugin.worker.late_reports import LateReports
from trtllm_gate.plugin.worker.outcome import NotStarted, OutcomeTracker
from trtllm_gate.plugin.worker.output import flush
from trtllm_gate.plugin.worker.requirements import require
from trtllm_gate.plugin.worker.runtimes import (
    CONFIGURATION_NAME,
    LIVE_RUNTIME,
    LiveRuntime,
    configuration_of,
    needs_of,
)
from trtllm_gate.plugin.worker.timeouts import timeouts_of
from trtllm_gate.records.known_issues import issues_of
from trtllm_gate.testkit.checks.going_on import kept_by
from trtllm_gate.testkit.clients import log as calls
from trtllm_gate.util.jsonfile import to_json
from trtllm_gate.util.redact import redact

_EXIT_TIMEOUT = 30.0
# Even a healthy shutdown waits for the MPI child to exit, which takes longer than a response does.
_TEARDOWN_GRACES = 6


class WorkerHooks(Collector):
    def __init__(self, config: pytest.Config, worker_config: WorkerConfig, watched: bool) -> None:
        """A worker that is not `watched` has no watchdog, and nobody to replace it."""
        super().__init__(config)
        sys.path[:0] = worker_config.path
        if config.option.basetemp and not Path(config.option.basetemp).parent.is_dir():
            config.option.basetemp = None  # it is on the controller's machine
        if len(worker_config.runtime.devices) > 1:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(worker_config.devices)
        self._worker = config.stash[WORKER] = Worker(config, worker_config, watched)
        self._grace = loop_grace(config)
        self._live_runtime = config.stash[LIVE_RUNTIME] = LiveRuntime(
            self._worker, config.getoption("startup_timeout"), self._grace
        )
        self.issues = issues_of(worker_config.runtime, configured_issues(config))
        self._log_end = 0
        self._errors: list[str] = []
        self._tracker: OutcomeTracker
        config.pluginmanager.register(Inventory(config, self._worker))
        config.pluginmanager.register(LateReports(self.issues))
        config.pluginmanager.register(tries)

    @pytest.hookimpl(optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool | None:
        """Native hangs defeat pytest-timeout's timer, so it is set only if there is no watchdog."""
        return True if self._worker.clock.watched else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        flush()
        self._log_end = self._worker.status_dir.log.stat().st_size
        self._wait_for_next_test()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._tracker = OutcomeTracker(item, self._worker, self._log_end, self.issues)
        name = item.stash.get(CONFIGURATION_NAME, "")
        calls.begin(self._worker.status_dir.calls_of(item.nodeid))
        self._errors = []
        self._worker.gpu_share.take()
        self._worker.clock.update(test=item.nodeid, configuration=name, began=time.monotonic())
        self._worker.clock.allow("set-up", timeouts_of(item).fixtures, self._grace)
        with kept_by(self._tracker.keep):
            result = yield
        self._worker.gpu_share.release()
        if not self._tracker.attempt.outcome.failing:
            self._worker.status_dir.calls_of(item.nodeid).unlink(missing_ok=True)
        self._log_end = self._tracker.scanner.end
        self._wait_for_next_test()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        require(needs_of(item), self._worker.runtime)
        gpus = max((marker.args[0] for marker in item.iter_markers("gpus")), default=1)
        self._worker.use_gpus(gpus)
        if gpus > 1:
            details = {"gpus": str(gpus)}
            self._worker.status_dir.add_note("details", test=item.nodeid, details=details)
        name = item.stash.get(CONFIGURATION_NAME, "")
        is_alive = configuration_of(item) == self._live_runtime.configuration
        if not is_alive and (first := self._worker.failed_starts.reason_to_give_up(name)):
            raise NotStarted(first)
        if not any(issue.lists(item.nodeid) for issue in self.issues):
            check_not_abandoned(self._worker.run_dir, name)
        if any(marker.kwargs.get("with_start") for marker in item.iter_markers("alone")):
            with self._worker.off_the_clock():
                self._worker.gpu_share.take_all()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if is_alone(item):
            with self._worker.off_the_clock():
                self._worker.gpu_share.take_all()
        self._worker.clock.allow("the test", timeouts_of(item).call, self._grace)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None]:
        """A runtime's shutdown belongs to the last test that used it."""
        self._worker.clock.allow(
            "teardown", timeouts_of(item).fixtures, _TEARDOWN_GRACES * self._grace
        )
        reusable = False
        try:
            yield
            flush()
            # Other tests ran on a shared GPU, where a race may have spoilt blocks of the KV cache.
            is_first_alone = nextitem is not None and is_alone(nextitem) and not is_alone(item)
            wanted = None if is_first_alone else configuration_of(nextitem)
            reusable = bool(wanted) and wanted == self._live_runtime.configuration
            reusable = reusable and self._is_fit_for_more(item)
        finally:
            if not reusable:
                (getattr(item, "funcargs", None) or {}).clear()  # they would keep it alive
                self._live_runtime.discard()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        flush()
        tracker, name = self._tracker, item.stash.get(CONFIGURATION_NAME, "")
        tracker.judge(report, call.excinfo.value if call.excinfo else None)
        redact_report(report)
        if call.when != "teardown":
            self._errors = calls.errors()
        attempt = replace(tracker.attempt, errors=self._errors)
        progress = Progress(attempt, name, tracker.scanner.start, tracker.scanner.end)
        vars(report)["gate"] = to_json(progress)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if (clean := redact(text := str(warning_message.message))) != text:
            warning_message.message = clean

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._worker.clock.allow("exit", _EXIT_TIMEOUT)

    def _is_fit_for_more(self, item: pytest.Item) -> bool:
        if item.get_closest_marker("ends_runtime") or self._is_surely_damaged():
            return False
        if self._tracker.damage is Damage.NONE:
            return True
        calls.begin(None)  # the health check's are not the test's
        return self._live_runtime.is_healthy() and not self._is_surely_damaged()

    def _is_surely_damaged(self) -> bool:
        return self._tracker.damage is Damage.CERTAIN

    def _wait_for_next_test(self) -> None:
        """Waiting for the next test has no deadline. What is printed meanwhile is that test's."""
        self._worker.clock.update(
            activity="a pause between tests",
            deadline=None,
            test="",
            findings="",
            log_start=self._log_end,
        )
