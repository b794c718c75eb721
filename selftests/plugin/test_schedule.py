"""The schedule: every test once, few starts, builds first and the longest setups first."""

import random
from collections import Counter

import pytest

from trtllm_gate.plugin.controller.schedule import Schedule, Timing
from trtllm_gate.plugin.protocol import Description


def setup(name, count, **fields):
    return count * [Description([], name, **fields)]


def play(tests, workers, seconds=1.0, start=60.0, crashes=(), ran=True):
    """Gives (worker, test) in the order in which they end. Workers take turns, one test each."""
    schedule, queues, done = (
        Schedule(dict(enumerate(tests))),
        {f"w{n}": [] for n in range(workers)},
        [],
    )
    leaving = set()
    for turn in range(10 * len(tests)):
        for worker in [it for it in queues if it not in leaving]:
            queues[worker] += schedule.more_for(worker)
            if schedule.lets_go(worker):
                leaving.add(worker)
        for worker, queue in list(queues.items()):
            if len(queue) > 1 or (queue and worker in leaving):
                done.append((worker, index := queue.pop(0)))
                if index in crashes:
                    schedule.remove(worker)
                    del queues[worker]
                    queues[f"{worker}-{turn}"] = []
                else:
                    schedule.finished(worker, index, Timing(seconds, start, ran=ran))
    return done


def workers_on(name, tests, done):
    return {worker for worker, index in done if tests[index].setup == name}


@pytest.mark.parametrize("seed", range(40))
def test_every_test_runs_once_whoever_dies(seed):
    chance, tests = random.Random(seed), []
    for name in ["", *"abcde"][: chance.randint(1, 6)]:
        fields = {"engine": chance.choice(["", "x", "y"]), "alone": chance.random() < 0.2}
        tests += setup(name, chance.randint(1, 20), can_run=chance.random() < 0.9, **fields)
    crashes = {index for index in range(len(tests)) if chance.random() < 0.15}
    done = play(tests, chance.randint(1, 5), start=chance.choice([0.1, 60]), crashes=crashes)
    assert Counter(index for _, index in done) == Counter(range(len(tests)))


def test_one_build_and_the_longest_setups_go_first():
    tests = setup("short", 2) + setup("long", 30) + setup("middle", 9) + setup("c", 1, alone=True)
    tests += setup("a", 3, engine="x") + setup("b", 2, engine="y")
    done = play(tests, workers=3)
    assert [tests[index].setup for _, index in done[:3]] == ["a", "long", "middle"]
    assert list(dict.fromkeys(tests[index].setup for _, index in done))[-1] == "c"


@pytest.mark.parametrize(
    ("seconds", "ran", "workers"), [(1, True, 1), (30, True, 2), (30, False, 1)]
)
def test_a_setup_is_split_only_if_it_has_started_and_that_saves_time(seconds, ran, workers):
    tests = setup("a", 50)
    assert len(workers_on("a", tests, play(tests, 2, seconds, ran=ran))) == workers
