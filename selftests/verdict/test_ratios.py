"""Measuring and comparing, with made-up sessions in place of pytest."""

import json
import random
import tempfile
from pathlib import Path

import pytest

from trtllm_gate.records import perf
from trtllm_gate.records.perf import save_samples
from trtllm_gate.records.run import Attempt, Outcome, Problem, Result, Run, Runtime
from trtllm_gate.runner import measure as sessions
from trtllm_gate.util.errors import InputError
from trtllm_gate.verdict.ratios import Ratio, compare, notes

SEEDS = range(30)


class Machine:
    """A target's name says how it behaves. Each process has a speed of its own."""

    def __init__(self):
        self.draw, self.noise, self.calls = random.Random(0), 0.02, []

    def run_pytest(self, target, folder, arguments):
        self.calls.append((target, arguments))
        if target == "refused":
            raise InputError("pytest ran no tests")
        if target == "uninstallable":
            return Run(target, "suite", True, None, {}, problems=[Problem("failed", "no wheel")])
        speed = self.draw.lognormvariate(0, self.noise) * (1.3 if target == "slow" else 1)
        attempts = {name: self.workload(speed) for name in ("llama", "medusa")}
        if target == "no-engines":
            attempts["medusa"] = Attempt(Outcome.UNSUPPORTED)
        if target == "flaky" and folder.name == "4":
            attempts["medusa"] = Attempt(Outcome.HUNG, "timeout")
        tests = {f"perf/test_x.py::test_{n}[{n}]": Result("", [at]) for n, at in attempts.items()}
        runtime = Runtime("1.0.0", True, "", "L4" if target == "elsewhere" else "cpu", frozenset())
        return Run(target, "suite", True, runtime, tests)

    def workload(self, speed):
        times = [10 * speed * (1 + self.draw.expovariate(50)) for _ in range(20)]
        rates = [1000 / time for time in times]
        outputs = {"latency": times, "throughput": rates, "memory": "there is no GPU"}
        return Attempt(Outcome.PASSED, outputs=outputs)


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(sessions, "run_pytest", machine.run_pytest)
    return machine


@pytest.fixture
def against(machine, tmp_path, monkeypatch):
    """Samples are saved once, since saving them after each session took most of the time."""

    def measured(candidate, *pytest_args):
        unsaved, top = {}, Path(tempfile.mkdtemp(dir=tmp_path))
        with monkeypatch.context() as patch:
            patch.setattr(sessions, "save_samples", lambda it, folder: unsaved.update({folder: it}))
            sessions.measure({top / "a": "plain", top / "b": candidate}, pytest_args)
        for folder, samples in unsaved.items():
            save_samples(samples, folder)
        return top / "a", top / "b"

    return measured


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_the_same_target_does_not_block_however_noisy(machine, against, noise):
    machine.noise = noise
    for _ in SEEDS:
        ratios = compare(*against("plain"))
        assert [ratio.worse_than(10) for ratio in ratios] == [False] * 4


@pytest.mark.parametrize("noise", [0.02, 0.05])
def test_30_percent_slower_blocks_at_10_and_not_at_50(machine, against, noise):
    machine.noise = noise
    for _ in SEEDS:
        old, new = against("slow")
        assert any(ratio.worse_than(10) for ratio in compare(old, new))
        assert not any(ratio.worse_than(50) for ratio in compare(old, new))
        assert all(ratio.within(0) for ratio in compare(new, old))


def test_an_interval_across_the_threshold_decides_nothing():
    for ratio in (
        Ratio("latency", "ms", False, [], [], 1.3, 1.05, 1.6),
        Ratio("throughput", "tokens/s", True, [], [], 0.8, 0.7, 0.95),
    ):
        assert (ratio.worse_than(4), ratio.worse_than(10), ratio.within(10)) == (True, False, False)


@pytest.mark.parametrize(("noise", "count"), [(0.01, 5), (0.3, 10)])
def test_sides_take_turns_for_as_long_as_the_noise_calls_for(machine, against, noise, count):
    machine.noise = noise
    ratio = compare(*against("slow"))[0]
    assert [target for target, _ in machine.calls[:4]] == ["plain", "slow", "slow", "plain"]
    assert len(ratio.baseline) == len(ratio.candidate) == count


def test_one_session_does_not_show_that_a_side_is_steady(machine, tmp_path):
    sessions.measure({tmp_path: "plain"}, fewest=1, most=2)
    assert len(machine.calls) == 2


def test_only_options_of_the_harness_are_passed_on(machine, against):
    against("plain", "tests/medusa", "-n", "4", "--gate-cache=c", "--whisper-model", "tiny")
    folder, *arguments = machine.calls[0][1]
    assert (Path(folder) / "test_workloads.py").exists()
    assert arguments[0] == "--numprocesses=1"
    assert arguments[-2:] == ["--gate-cache=c", "--whisper-model=tiny"]
    assert not {"tests/medusa", "-n"} & set(arguments)


@pytest.mark.parametrize(
    ("candidate", "workloads", "note"),
    [
        (
            "plain",
            {"llama", "medusa"},
            "either side: llama.memory, medusa.memory (there is no GPU)",
        ),
        ("no-engines", {"llama"}, "the candidate: medusa (the release does not support it)"),
        ("flaky", {"llama"}, "the candidate: medusa (hung: timeout)"),
        ("uninstallable", set(), "the candidate: everything (no wheel)"),
        ("refused", set(), "the candidate: everything (pytest ran no tests)"),
        ("elsewhere", set(), "the GPUs differ (cpu and L4)"),
    ],
)
def test_what_is_absent_is_said_to_be(against, candidate, workloads, note):
    folders = against(candidate)
    expected = {f"{name}.{what}" for name in workloads for what in ("latency", "throughput")}
    assert {ratio.metric for ratio in compare(*folders)} == expected
    assert note in " ".join(notes(*folders))


def test_what_failed_is_not_tried_again(machine, against):
    against("uninstallable")
    assert [target for target, _ in machine.calls].count("uninstallable") == 1
    against("no-engines")
    assert [a for target, a in machine.calls if target == "no-engines"][-1][-1] == "test_llama"


def test_sides_that_did_not_take_turns_say_so(against, tmp_path):
    old, new = against("plain")
    assert "different times" not in " ".join(notes(old, new))
    new = tmp_path / "later"
    sessions.measure({new: "plain"}, fewest=2, most=2)
    assert compare(old, new) == []
    assert "different times" in " ".join(notes(old, new))
    assert "fewer than 3 sessions" in " ".join(notes(old, new))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade trtllm-gate"),
        ({"format": None}, "no format number"),
        ({"metrics": []}, "/metrics cannot be"),
        ({"metrics": {"m": {"unit": "", "higher_is_better": True, "sessions": [[0]]}}}, "positive"),
    ],
)
def test_damaged_samples_are_refused(against, change, message):
    old, new = against("plain")
    path = new / "perf.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        compare(old, new)


def test_a_run_without_samples(tmp_path):
    assert not perf.was_measured(tmp_path)
    with pytest.raises(InputError, match="make that run with --perf"):
        compare(tmp_path, tmp_path)
