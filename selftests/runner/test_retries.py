"""Failures are repeated alone, within limits, and all that a run records about its machine."""

import json

import pytest
from rig import Suite, issue
from rig.command import gate

from trtllm_gate.records.run import Attempt, Issue, Outcome, Result, Run
from trtllm_gate.runner import retries

TESTS = """
ALONE = os.environ["PYTEST_XDIST_WORKER_COUNT"] == "1"

def test_fine(detailed, gate, record_output):
    record_output("gpu", [os.environ["CUDA_VISIBLE_DEVICES"], gate.runtime.gpu_id])

def test_broken(runtime):
    trt.log(trt.BROADCAST)

def test_known(runtime):
    trt.log(trt.BROADCAST)

def test_crowded():
    assert ALONE, "CUDA out of memory"

event(f"worker on {os.environ['CUDA_VISIBLE_DEVICES']}")
"""
FIXTURES = """
@runtime_fixture()
def detailed(gate):
    gate.note_details({"backend": "pytorch"})
    yield
"""
SMI = "#!/bin/sh\necho '0, GPU-1, 580.65.06, 23000, Fake L4'\n"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    base = tmp_path_factory.mktemp("confirmation")
    return Suite(base, TESTS, FIXTURES, issue("test_known", "broadcast"))


@pytest.fixture(scope="module")
def run(suite):
    suite.write("bin/nvidia-smi", SMI)
    (suite.root / "bin/nvidia-smi").chmod(0o755)
    machine = {
        "PATH": f"{suite.root / 'bin'}:{suite.env['PATH']}",
        "FAKE_GPU": "Fake L4,Fake H100,Fake L4",
        "CUDA_VISIBLE_DEVICES": "5,6,7",
    }
    return gate(suite, "run", "installed", "--out", "out", "--", "-n2", **machine)


def attempts(run, name):
    return run.record.tests[f"tests/whisper/test_it.py::{name}"].attempts


def test_a_consistent_failure_has_each_attempt_and_its_log(run):
    found = attempts(run, "test_broken")
    assert [attempt.signature for attempt in found] == ["broadcast"] * 2
    assert len({attempt.log for attempt in found}) == 2
    assert all("Broadcast" in (run.folder / attempt.log).read_text() for attempt in found)


def test_tracebacks_go_to_the_log_and_not_to_the_terminal(run):
    assert "= FAILURES =" in (run.folder / "pytest.log").read_text()
    assert "= FAILURES =" not in run.output
    assert "failed [broadcast, 2 of 2 times]: tests/whisper/test_it.py::test_broken" in run.output
    assert "\nNot tested: " in run.output


def test_a_pass_alone_is_recorded_and_does_not_replace_the_failure(run):
    assert [it.signature for it in attempts(run, "test_crowded")] == ["out-of-memory", ""]
    assert run.says("test_crowded") == ("failed", "out-of-memory")
    assert run.status == 1


def test_passes_and_known_issues_are_not_repeated(run):
    assert len(attempts(run, "test_fine")) == len(attempts(run, "test_known")) == 1


def test_the_record_says_what_ran(run):
    assert run.record.runtime.versions["driver"] == "580.65.06"
    assert run["test_fine"].details == {"backend": "pytorch"}
    assert run["test_broken"].details == {}


def test_workers_spread_over_the_gpus_of_one_model(suite, run):
    assert {e for e in suite.events() if e.startswith("worker")} == {"worker on 5", "worker on 7"}
    assert run["test_fine"].outputs["gpu"] in (["5", "selftest"], ["7", "selftest++"])


def failures(**counts):
    tests = {
        f"test_{name}[{n}]": Result(
            "", [Attempt(Outcome.FAILED, name.replace("_", "-"), seconds=at)]
        )
        for at, (name, count) in enumerate(counts.items())
        for n in range(count)
    }
    return Run("installed", "", True, None, tests)


def test_of_hundreds_of_failures_each_kind_gets_a_turn():
    chosen = retries.worth_retrying(failures(slice=500, timeout=300, not_run=9, out_of_memory=1))
    assert len(chosen) == retries.MOST_TESTS
    assert chosen[:3] == ["test_out_of_memory[0]", "test_slice[0]", "test_timeout[0]"]
    assert not any("not_run" in test for test in chosen)


def test_retries_that_hang_are_cut_short(tmp_path):
    tests = """
    def test_stuck(pytestconfig):
        assert pytestconfig.getoption("gate_only")
        trt.hang()
    """
    suite = Suite(tmp_path, tests)
    shorter = "import trtllm_gate.runner.retries as it; it.MOST_SECONDS = 2\n"
    run = gate(suite, "run", "installed", "--out", "out", "--", "-n1", patch=shorter)
    assert (run.status, run.record.complete, len(attempts(run, "test_stuck"))) == (1, True, 1)
    assert not suite.processes()


class Replay:
    """In place of pytest. Each listed test gets the attempt that `answer` gives for the round."""

    def __init__(self, answer):
        self.answer, self.rounds = answer, []

    def in_round(self, number):
        return self

    def run(self, place, arguments, timeout):
        self.rounds.append(json.loads(place.with_suffix(".json").read_text()))
        tests = {test: Result("", [self.answer(len(self.rounds))]) for test in self.rounds[-1]}
        return Run("installed", "", True, None, tests)


def test_every_stray_of_a_race_is_retried_in_one_process(tmp_path):
    run, replay = failures(wrong_token=46, race=1), Replay(lambda _: Attempt(Outcome.PASSED))
    run.tests["test_race[0]"].attempts[0].known_issue = "overlap-race"
    retries.retry_failures(run, tmp_path, replay, [])
    assert [len(tests) for tests in replay.rounds] == [46]


def test_a_wrong_value_is_retried_twice(tmp_path):
    replay = Replay(lambda _: Attempt(Outcome.FAILED, "wrong-token"))
    retries.retry_failures(failures(wrong_token=1), tmp_path, replay, [])
    assert len(replay.rounds) == 2


def test_a_check_retries_a_known_issue_only_where_the_baseline_did_not_show_it(tmp_path):
    def run_of(**attempts):
        run = Run("installed", "", True, None, {k: Result("", [v]) for k, v in attempts.items()})
        run.known_issues.append(Issue("rare", "", "", "reproduced", [*attempts], intermittent=True))
        return run

    rare = Attempt(Outcome.FAILED, "wrong-logits", known_issue="rare")
    baseline, run = run_of(old=rare, new=Attempt(Outcome.PASSED)), run_of(old=rare, new=rare)
    replay = Replay(lambda _: rare)
    retries.retry_failures(run, tmp_path, replay, [], known=False)
    assert replay.rounds == []
    retries.retry_known_issues(run, tmp_path, replay, [], baseline)
    assert replay.rounds == [["new"], ["new"]]


def test_a_lucky_pass_is_repeated_until_it_fails(tmp_path):
    run = Run("installed", "", True, None, {"a": Result("", [Attempt(Outcome.PASSED)])})
    replay = Replay(lambda number: Attempt(Outcome.FAILED if number == 3 else Outcome.PASSED))
    retries.repeat_passes(run, tmp_path, replay, [], ["a"])
    assert [it.outcome.value for it in run.tests["a"].attempts] == 3 * ["passed"] + ["failed"]
