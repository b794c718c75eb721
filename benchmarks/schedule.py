"""How long the suite would take on a runner whose starts and builds take a given time.

    python benchmarks/schedule.py RUN [RUN...] [--start 60] [--build 30] [--workers 4]

It replays finished runs through the plugin's own schedule. Each test takes as long as it did, and
starts a runtime where it had to. A test counts from the first folder in which it ran, so a source
run and then a simulated one give the tests of both. As on one GPU, builds take turns, the first
start on PyTorch takes such a turn too, and a test marked `alone` waits until no other runs.
"""

import argparse
import heapq
import json
from dataclasses import dataclass, field
from pathlib import Path

from trtllm_gate.plugin.controller.recorder import TIMINGS
from trtllm_gate.plugin.controller.schedule import Schedule, Timing
from trtllm_gate.plugin.protocol import Description
from trtllm_gate.util.jsonfile import decode


@dataclass
class Worker:
    name: str
    queue: list[int] = field(default_factory=list)
    leaving: bool = False
    busy_until: float | None = None
    live: str = ""


def read(folders):
    tests = {}
    for folder in folders:
        for test, (described, timed) in json.loads((folder / "work" / TIMINGS).read_text()).items():
            if test not in tests or not tests[test][1].ran:
                tests[test] = decode(Description, described), decode(Timing, timed)
    return [pair for pair in tests.values() if pair[1].ran]


class Replay:
    def __init__(self, tests, options):
        self.tests, self.options = tests, options
        self.schedule = Schedule({index: test for index, (test, _) in enumerate(tests)})
        self.workers = [Worker(f"gw{number}") for number in range(options.workers)]
        self.ends = []  # a heap of the tests that are running
        self.turn_free_at, self.ready_at = 0.0, {}
        self.spent = dict.fromkeys(("starts", "builds", "tests", "waiting for a turn"), 0.0)
        self.starts = 0
        self.parts = {}  # for each engine, the builds that it consists of
        for test, timing in tests:
            self.parts.setdefault(test.engine, set()).update(timing.builds)
        # A runtime was started anew after these tests. A first start in a worker is not that.
        self.fatal = {
            index
            for index, (test, _) in enumerate(tests)
            if test.ends_runtime and self.next_start(index)
        }

    def next_start(self, index):
        later = (
            timing
            for test, timing in self.tests[index + 1 :]
            if test.setup == self.tests[index][0].setup
        )
        return next(later, Timing(0.0)).start

    def run(self):
        now = self.options.imports
        while True:
            for worker in self.workers:
                self.feed(worker, now)
            if not self.ends:
                return now
            now, number, timing = heapq.heappop(self.ends)
            worker = self.workers[number]
            worker.busy_until = None
            self.schedule.finished(worker.name, worker.queue.pop(0), timing)

    def feed(self, worker, now):
        if not worker.leaving:
            worker.queue += self.schedule.more_for(worker.name)
            worker.leaving = self.schedule.lets_go(worker.name)
        if worker.busy_until is None and len(worker.queue) > (0 if worker.leaving else 1):
            worker.busy_until, timing = self.play(worker, worker.queue[0], now)
            heapq.heappush(self.ends, (worker.busy_until, self.workers.index(worker), timing))

    def play(self, worker, index, now):
        test, timing = self.tests[index]
        options, start = self.options, 0.0
        for part in sorted(self.parts[test.engine]):
            now = self.once(f"{test.engine} {part}", now, options.build, "builds")
        if test.setup and (test.setup != worker.live or test.alone):
            is_slow = test.setup.startswith(("llm/", "server/"))
            start = options.start if is_slow else options.engine_start
            self.starts += 1
            is_first = not test.engine and "kernels" not in self.ready_at
            if not test.engine:
                now = self.once("kernels", now, start, "starts")
            if not is_first:
                now, self.spent["starts"] = now + start, self.spent["starts"] + start
        worker.live = "" if index in self.fatal else test.setup
        if test.alone:
            now = max([now, *(end for end, _, _ in self.ends)])
        self.spent["tests"] += (seconds := timing.seconds * options.pace)
        return now + seconds, Timing(seconds, start)

    def once(self, name, now, seconds, kind):
        """Work that takes a turn on the GPU, and that whoever needs it later waits for."""
        own = 0.0 if name in self.ready_at else seconds
        if name not in self.ready_at:
            self.turn_free_at = self.ready_at[name] = max(now, self.turn_free_at) + seconds
        end = max(now, self.ready_at[name])
        self.spent[kind] += own
        self.spent["waiting for a turn"] += end - now - own
        return end


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN")
    add("--workers", type=int, default=4)
    add("--start", type=float, default=60, help="seconds to start an LLM or a server")
    add("--engine-start", type=float, default=5, help="seconds to start any other runtime")
    add("--build", type=float, default=30, help="seconds for a build; 0 if the cache has them")
    add("--imports", type=float, default=30, help="seconds before the first test")
    add("--pace", type=float, default=1, help="a factor for the time of the tests themselves")
    options = parser.parse_args()
    replay = Replay(read(options.runs), options)
    seconds = replay.run()
    spent = ", ".join(f"{kind} {total:.0f} s" for kind, total in replay.spent.items())
    floor = options.imports + sum(list(replay.spent.values())[:3]) / options.workers
    print(f"{len(replay.tests)} tests and {replay.starts} starts on {options.workers} workers")
    print(f"{seconds / 60:.1f} min; with no worker ever idle it would be {floor / 60:.1f} min")
    print(f"all workers together: {spent}")


if __name__ == "__main__":
    main()
