"""Which worker runs which test, so that few runtimes start and no worker waits.

1. Tests that need no runtime and no engine, such as those that the release cannot run, go first.
2. The tests of one setup go to one worker, in the order of their collection.
3. Builds take turns on a GPU. So a free worker takes a setup whose engine is not built yet if
   nobody is building, and otherwise one that needs no build. The longest setup goes first.
4. A worker with nothing left to take joins another's setup only if that saves time, by the start
   and the tests that were measured there. So one that cannot start stays with one worker.
5. Tests that are marked `alone` go last.

It knows nothing of pytest or of processes, so a benchmark can replay a run through it.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from trtllm_gate.plugin.protocol import Description

# A worker runs a test only once it knows the next one. A third spares it the wait for an answer.
_NEEDED, _AHEAD = 2, 3
_FEW = 8
_ENOUGH_TO_MEASURE = 3
_LEAST_START = 1.0  # even for the quickest start, a worker must load a model and an oracle
# Guesses in seconds, which only put the setups in order.
_TEST, _START, _START_ON_AN_ENGINE = 1.0, 60.0, 10.0


@dataclass(frozen=True)
class Timing:
    """How a finished test spent its time."""

    seconds: float  # apart from its start and its builds
    start: float = 0.0
    builds: dict[str, float] = field(default_factory=dict)
    ran: bool = True  # it came to its body


@dataclass(eq=False)
class _Group:
    """The tests that share a runtime, or that need none."""

    setup: str
    engine: str
    alone: bool
    waiting: deque[int] = field(default_factory=deque)
    start: float = 0.0
    seconds: list[float] = field(default_factory=list)

    @property
    def is_measured(self) -> bool:
        return len(self.seconds) >= _ENOUGH_TO_MEASURE


class Schedule:
    """Tests are given by their places in the collection, and workers by their names."""

    def __init__(self, tests: Mapping[int, Description], gpus: int = 1) -> None:
        self._tests, self._gpus = tests, gpus
        self._groups: dict[tuple[str, str, bool], _Group] = {}
        self._queues: dict[str, list[int]] = {}
        self._latest: dict[str, _Group] = {}  # the group of each worker's last test
        self._built = {""}
        for index in tests:
            self._group_of(index).waiting.append(index)

    @property
    def has_waiting_tests(self) -> bool:
        return any(group.waiting for group in self._groups.values())

    def more_for(self, worker: str) -> list[int]:
        """The tests to send to this worker now."""
        queue = self._queues.setdefault(worker, [])
        before = len(queue)
        while True:
            group = self._latest.get(worker)
            if len(queue) >= (_AHEAD if group and len(group.waiting) > _FEW else _NEEDED):
                break
            if not (group and group.waiting) and not (group := self._choose()):
                break
            self._latest[worker] = group
            queue.append(group.waiting.popleft())
        return queue[before:]

    def lets_go(self, worker: str) -> bool:
        """Whether the worker gets no more tests. Ask after `more_for`.

        One that may yet join a setup which is still starting is kept. Its last test then waits
        too, so that must not be one that has a start before it.
        """
        queue = self._queues[worker]
        groups = (group for group in self._groups.values() if not group.alone)
        may_join = any(len(it.waiting) > _FEW and not it.is_measured for it in groups)
        can_wait = not queue or self._group_of(queue[0]).seconds
        if len(queue) >= _NEEDED or (may_join and can_wait):
            return False
        self._latest.pop(worker, None)
        return True

    def finished(self, worker: str, index: int, timing: Timing) -> None:
        self._queues[worker].remove(index)
        group = self._group_of(index)
        self._built.add(group.engine)
        if timing.ran:
            group.start = max(group.start, timing.start)
            group.seconds.append(timing.seconds)

    def remove(self, worker: str) -> None:
        """A worker that ends with tests has died in the first. The others wait again."""
        self._latest.pop(worker, None)
        for index in reversed(self._queues.pop(worker, [])[1:]):
            self._group_of(index).waiting.appendleft(index)

    def _group_of(self, index: int) -> _Group:
        test = self._tests[index]
        key = (test.setup, test.engine, test.alone) if test.can_run else ("", "", False)
        if key not in self._groups:
            self._groups[key] = _Group(*key)
        return self._groups[key]

    def _choose(self) -> _Group | None:
        groups = [group for group in self._groups.values() if group.waiting]
        taken = list(self._latest.values())
        if free := [group for group in groups if group not in taken and not group.alone]:
            return max(free, key=self._urgency)
        if alone := [group for group in groups if group.alone and group not in taken]:
            return alone[0]
        savings = {group: self._saving(group, taken.count(group)) for group in groups}
        return max((it for it in groups if savings[it] > 0), key=savings.__getitem__, default=None)

    def _urgency(self, group: _Group) -> tuple[int, float]:
        queued = (self._group_of(index).engine for it in self._queues.values() for index in it)
        building = set(queued) - self._built
        if not (group.setup or group.engine):
            rank = 4
        elif group.engine in self._built:
            rank = 2
        elif group.engine in building:
            rank = 0
        else:
            rank = 3 if len(building) < self._gpus else 1
        start = _START_ON_AN_ENGINE if group.engine else _START
        return rank, start * (1 + self._restarts(group)) + _TEST * len(group.waiting)

    def _saving(self, group: _Group, workers: int) -> float:
        """It is positive if the work that is left for each worker would take two starts' time."""
        if group.alone or group.engine not in self._built:
            return 0.0
        if not group.setup:
            return len(group.waiting)
        if not group.is_measured:
            return 0.0
        left = fmean(group.seconds) * len(group.waiting) + group.start * self._restarts(group)
        return left / workers - 2 * max(group.start, _LEAST_START)

    def _restarts(self, group: _Group) -> int:
        return sum(self._tests[index].ends_runtime for index in list(group.waiting)[:-1])
