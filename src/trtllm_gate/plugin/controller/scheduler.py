"""Giving the schedule to pytest-xdist."""

from collections.abc import Collection
from typing import Any

import pytest
from xdist.scheduler import WorkStealingScheduling

from trtllm_gate.plugin.controller.recorder import Recorder
from trtllm_gate.plugin.controller.schedule import Schedule, Timing


class SetupScheduling(WorkStealingScheduling):  # type: ignore[misc]
    """Its base class compares the workers' collections, and names the test of a dead worker.

    No test is ever stolen, since a worker is sent only its next few.
    """

    def __init__(self, config: pytest.Config, log: Any, recorder: Recorder) -> None:
        super().__init__(config, log)
        self._recorder = recorder
        self._schedule: Schedule | None = None

    @property
    def tests_finished(self) -> bool:
        """xdist then shuts the workers down. Before that, each is shut down when it is done."""
        if self._schedule is None:
            return bool(super().tests_finished)
        return not (self._schedule.has_waiting_tests or any(self.node2pending.values()))

    def check_schedule(self) -> None:
        if not self.collection:
            return
        self.pending.clear()
        if self._schedule is None:
            self._schedule = self._new_schedule(set(self.collection))
        for node, pending in self.node2pending.items():
            if not node.shutting_down:
                if tests := self._schedule.more_for(node.gateway.id):
                    pending.extend(tests)
                    node.send_runtest_some(tests)
                if self._schedule.lets_go(node.gateway.id):
                    node.shutdown()

    def mark_test_complete(self, node: Any, item_index: int, duration: float | None = None) -> None:
        assert self._schedule is not None
        timing = self._recorder.timings.get(self.collection[item_index], Timing(0.0, ran=False))
        self._schedule.finished(node.gateway.id, item_index, timing)
        super().mark_test_complete(node, item_index, duration)

    def remove_node(self, node: Any) -> str | None:
        if self._schedule:
            self._schedule.remove(node.gateway.id)
        crashed_in: str | None = super().remove_node(node)
        return crashed_in

    def run_again(self, tests: Collection[str]) -> None:
        self._schedule = self._new_schedule(set(tests))

    def _new_schedule(self, tests: Collection[str]) -> Schedule:
        runtime = self._recorder.run.runtime
        places = ((index, test) for index, test in enumerate(self.collection) if test in tests)
        descriptions = {index: self._recorder.descriptions[test] for index, test in places}
        return Schedule(descriptions, gpus=max(1, len(runtime.devices) if runtime else 1))
