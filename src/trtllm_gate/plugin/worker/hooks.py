"""The worker's hooks: a deadline for every phase, and a verdict on every report."""

import ctypes
import faulthandler
import json
import os
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import pytest

from trtllm_gate.plugin.options import configured_issues, loop_grace
from trtllm_gate.plugin.protocol import Progress, WorkerConfig, check_not_abandoned
from trtllm_gate.plugin.worker.collection import CONFIGURATION_NAME, Collector
from trtllm_gate.plugin.worker.fixtures import WORKER, Worker
from trtllm_gate.plugin.worker.outcome import OutcomeTracker
from trtllm_gate.plugin.worker.requirements import require
from trtllm_gate.plugin.worker.runtimes import LIVE_RUNTIME, NEEDS, LiveRuntime, configuration_of
from trtllm_gate.util.jsonfile import decode, to_json
from trtllm_gate.watchdog.status_dir import StatusDir

_EXIT_TIMEOUT = 30.0
# An honest shutdown waits for the MPI child to exit, which takes longer than a response does.
_TEARDOWN_GRACES = 6

_LIBC = ctypes.CDLL(None)


class WorkerHooks(Collector):
    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        worker_config = decode(WorkerConfig, json.loads(cast(Any, config).workerinput["gate"]))
        self._capture = Capture(config, StatusDir(Path(worker_config.status_dir)).log)
        sys.path[:0] = worker_config.path
        if config.option.basetemp and not Path(config.option.basetemp).parent.is_dir():
            config.option.basetemp = None  # it is on the controller's machine
        if len(worker_config.runtime.devices) > 1:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(worker_config.devices)
        self._worker = config.stash[WORKER] = Worker(config, worker_config)
        self._timeout, self._grace = config.getoption("test_timeout"), loop_grace(config)
        startup_timeout = config.getoption("startup_timeout")
        self._live_runtime = config.stash[LIVE_RUNTIME] = LiveRuntime(
            self._worker, startup_timeout, self._grace
        )
        self._issues = [i for i in configured_issues(config) if i.applies_to(worker_config.runtime)]
        self._log_end = 0
        self._tracker: OutcomeTracker

    def pytest_sessionstart(self) -> None:
        self._capture.begin()
        faulthandler.enable(file=2)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        flush()
        self._log_end = self._worker.status_dir.log.stat().st_size
        self._rest()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._tracker = OutcomeTracker(item, self._worker.status_dir, self._log_end, self._issues)
        name = item.stash.get(CONFIGURATION_NAME, "")
        self._worker.clock.update(test=item.nodeid, configuration=name, began=time.monotonic())
        self._worker.clock.allow("set-up", self._timeout, self._grace)
        result = yield
        self._log_end = self._tracker.scanner.end
        self._rest()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        needs = [name for marker in item.iter_markers("needs") for name in marker.args]
        if configuration := configuration_of(item):
            needs += NEEDS[configuration.fixture]
        require(needs, self._worker.runtime)
        self._worker.use_gpus(max((mark.args[0] for mark in item.iter_markers("gpus")), default=1))
        if not any(issue.lists(item.nodeid) for issue in self._issues):
            check_not_abandoned(self._worker.run_dir, item.stash.get(CONFIGURATION_NAME, ""))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None]:
        self._worker.clock.allow("the test", self._timeout, self._grace)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None]:
        """A runtime's shutdown belongs to the last test that used it."""
        self._worker.clock.allow("teardown", self._timeout, _TEARDOWN_GRACES * self._grace)
        reusable = False
        try:
            yield
            flush()
            wanted = configuration_of(nextitem)
            reusable = bool(wanted) and wanted == self._live_runtime.configuration
        finally:
            if not reusable or self._tracker.runtime_is_suspect:
                (getattr(item, "funcargs", None) or {}).clear()
                self._live_runtime.discard()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        flush()
        tracker, name = self._tracker, item.stash.get(CONFIGURATION_NAME, "")
        tracker.judge(report, call.excinfo.value if call.excinfo else None)
        progress = Progress(tracker.attempt, name, tracker.scanner.start, tracker.scanner.end)
        vars(report)["gate"] = to_json(progress)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._worker.clock.allow("exit", _EXIT_TIMEOUT)

    def _rest(self) -> None:
        """Waiting for the next test has no deadline. What is printed meanwhile is that test's."""
        self._worker.clock.update(
            activity="a pause between tests", deadline=None, test="", log_start=self._log_end
        )


class Capture:
    def __init__(self, config: pytest.Config, log: Path) -> None:
        _switch_off_pytest_capture(config.pluginmanager)
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
        os.dup2(descriptor, 1)
        os.dup2(descriptor, 2)
        os.close(descriptor)
        # pytest's terminal, which is about to be made, keeps the stream that it finds.
        self._stdout = sys.stdout
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115

    def begin(self) -> None:
        """Call this once pytest's terminal exists."""
        sys.stdout = self._stdout


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError, OSError):
            stream.flush()
    _LIBC.fflush(None)


def _switch_off_pytest_capture(plugins: pytest.PytestPluginManager) -> None:
    """As `--capture=no` does, which comes too late from a plugin. `capfd` still works."""
    if manager := plugins.get_plugin("capturemanager"):
        manager.stop_global_capturing()
        plugins.unregister(manager)
        idle = type(manager)("no")
        idle.start_global_capturing()
        plugins.register(idle, "capturemanager")
