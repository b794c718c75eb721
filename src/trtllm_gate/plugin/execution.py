"""The worker's hooks: a deadline for every phase, and a verdict on every report."""

import faulthandler
import json
import os
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, cast

import pytest

from trtllm_gate.jsonfile import decode, to_json
from trtllm_gate.plugin.capture import Capture, flush
from trtllm_gate.plugin.collection import CONFIGURATION_NAME, Collector
from trtllm_gate.plugin.deaths import check_not_abandoned
from trtllm_gate.plugin.options import configured_issues, loop_grace
from trtllm_gate.plugin.requirements import require
from trtllm_gate.plugin.runtimes import NEEDS, SLOT, Slot, configuration_of
from trtllm_gate.plugin.trial import Progress, Trial
from trtllm_gate.plugin.worker import WORKER, Briefing, Worker
from trtllm_gate.watchdog.station import Station

_EXIT_TIMEOUT = 30.0
# An honest shutdown waits for the MPI child to exit, which takes longer than a response does.
_TEARDOWN_GRACES = 6


class Execution(Collector):
    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        briefing = decode(Briefing, json.loads(cast(Any, config).workerinput["gate"]))
        self._capture = Capture(config, Station(Path(briefing.station)).log)
        sys.path[:0] = briefing.path
        if config.option.basetemp and not Path(config.option.basetemp).parent.is_dir():
            config.option.basetemp = None  # it is on the controller's machine
        if briefing.device is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = briefing.device
        self._worker = config.stash[WORKER] = Worker(config, briefing)
        self._timeout, self._grace = config.getoption("test_timeout"), loop_grace(config)
        startup_timeout = config.getoption("startup_timeout")
        self._slot = config.stash[SLOT] = Slot(self._worker, startup_timeout, self._grace)
        self._issues = [i for i in configured_issues(config) if i.applies_to(briefing.runtime)]
        self._log_end = 0
        self._trial: Trial

    def pytest_sessionstart(self) -> None:
        self._capture.begin()
        faulthandler.enable(file=2)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        flush()
        self._log_end = self._worker.station.log.stat().st_size
        self._rest()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._trial = Trial(item, self._worker.station, self._log_end, self._issues)
        name = item.stash.get(CONFIGURATION_NAME, "")
        self._worker.clock.update(test=item.nodeid, configuration=name, began=time.monotonic())
        self._worker.clock.allow("set-up", self._timeout, self._grace)
        result = yield
        self._log_end = self._trial.scanner.end
        self._rest()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        needs = [name for marker in item.iter_markers("needs") for name in marker.args]
        if configuration := configuration_of(item):
            needs += NEEDS[configuration.fixture]
        require(needs, self._worker.runtime)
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
            reusable = bool(wanted) and wanted == self._slot.configuration
        finally:
            if not reusable or self._trial.spoilt:
                (getattr(item, "funcargs", None) or {}).clear()
                self._slot.discard()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        flush()
        trial, name = self._trial, item.stash.get(CONFIGURATION_NAME, "")
        trial.judge(report, call.excinfo.value if call.excinfo else None)
        progress = Progress(trial.attempt, name, trial.scanner.start, trial.scanner.end)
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
