"""The options of the random workload, and the `soak` fixture that runs it."""

import argparse
import itertools
import shlex
import time
from collections.abc import Callable

import pytest

from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.memory import MemoryWatch
from trtllm_gate.plugin.worker.timeouts import timeouts_of
from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.scenarios.workload import (
    Workload,
    from_text,
    random_workload,
    reduced,
    to_text,
)
from trtllm_gate.util.errors import InputError

Play = Callable[[Workload], None]

SHORT_ROUNDS = 2
SPOILS_THE_RUNTIME = ("no-response", "extra-response")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("trtllm-gate").addoption
    add("--soak", type=float, default=0, metavar="SECONDS", help="run each random test this long")
    add("--soak-seed", type=int, default=0, metavar="SEED", help="the first workload's seed")
    add("--workload", type=_checked, metavar="JSON", help="replay what a random test printed")


@pytest.fixture
def soak(request: pytest.FixtureRequest, gate: Worker) -> Callable[[Play], None]:
    """Call a function with one workload after another. Each has a whole test's deadline.

    Under --soak the test also fails if memory keeps growing, in the worker or in its children.
    """
    option = request.config.option

    def timed(play: Play, workload: Workload) -> None:
        with gate.off_the_clock():
            gate.clock.allow("a random workload", timeouts_of(request.node).call)
            play(workload)

    def run(play: Play) -> None:
        if option.workload:
            return play(from_text(option.workload))
        end, memory = time.monotonic() + option.soak, MemoryWatch()
        for count, seed in enumerate(itertools.count(option.soak_seed), 1):
            print(f"workload with --soak-seed {seed}")  # a crash leaves only the log
            _play_or_reduce(lambda workload: timed(play, workload), seed, request.node.nodeid)
            if option.soak:
                memory.sample()
            if count >= SHORT_ROUNDS and time.monotonic() >= end:
                break
        memory.assert_level()
        return None

    return run


def _play_or_reduce(play: Play, seed: int, test: str) -> None:
    workload = random_workload(seed)
    if (failure := _failure_of(play, workload)) is None:
        return
    if failure.signature not in SPOILS_THE_RUNTIME:
        workload = reduced(workload, lambda shorter: _fails_like(failure, play, shorter))
    replay = shlex.join(["pytest", test, f"--workload={to_text(workload)}"])
    raise CheckFailed(
        failure.signature,
        f"{failure}\nThe seed was {seed}. It was reduced to {len(workload)} request(s) on the "
        f"runtime that had failed; if a fresh one passes, use --soak-seed {seed}.\n{replay}",
    ) from failure


def _fails_like(first: CheckFailed, play: Play, workload: Workload) -> bool:
    failure = _failure_of(play, workload)
    return failure is not None and failure.signature == first.signature


def _failure_of(play: Play, workload: Workload) -> CheckFailed | None:
    try:
        play(workload)
    except CheckFailed as failure:
        return failure
    return None


def _checked(text: str) -> str:
    try:
        from_text(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return text
