"""Whatever a runtime does to its process, it costs one test."""

from xml.etree import ElementTree

import psutil
import pytest
from rig import Suite, issue

from trtllm_gate.watchdog.processes import alive

TESTS = """
def strays():
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    subprocess.run("setsid sleep 600 &", shell=True)
    event(subprocess.Popen(["/bin/sleep", "600"], env={}).pid)
    if os.fork() == 0:  # keeps the pipe to the controller open
        time.sleep(600)

@pytest.mark.timeout(1.5, func_only=True)
def test_hang(runtime, record_output):
    record_output("tokens", [1, 2])
    strays()
    trt.log("about to hang")
    trt.hang()

def test_failure_then_stuck_shutdown(runtime, request):
    request.node.add_marker(pytest.mark.timeout(0.5))  # for the teardown alone
    runtime.stuck = True
    raise CheckFailed("wrong-token", "token 3 is wrong")

def test_segfault(runtime):
    strays()
    time.sleep(1.5)  # only the watchdog's search, once a second, finds a child that has no tag
    trt.segfault()

def test_poison(runtime):
    event(f"poisoned {os.getpid()}")
    raise RuntimeError("CUDA error: an illegal memory access was encountered")

def test_dead_loop(runtime, gate):
    gate.clock.allow("the test", 600, 0.3)
    runtime.log_in_child("[E] Error in event loop: fail to schedule any pending request")
    time.sleep(600)

def test_flood(runtime):
    while True:
        os.write(1, b"x" * 1023 * 1024 + b"\\n")
        time.sleep(0.002)

def test_survivor(runtime):
    event(f"survivor {os.getpid()}")
    subprocess.run("setsid sleep 600 &", shell=True)
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    issues = issue("test_dead_loop", "unschedulable")
    return Suite(tmp_path_factory.mktemp("survival"), TESTS, issues=issues)


@pytest.fixture(scope="module")
def run(suite):
    return suite.run(f"--junitxml={suite.base}/junit.xml")


@pytest.mark.parametrize(
    ("test", "outcome", "signature"),
    [
        ("test_hang", "hung", "timeout"),
        ("test_failure_then_stuck_shutdown", "hung", "wrong-token"),
        ("test_segfault", "crashed", "segfault"),
        ("test_poison", "crashed", "cuda-error"),
        ("test_dead_loop", "hung", "unschedulable"),
        ("test_flood", "crashed", "log-flood"),
        ("test_survivor", "passed", ""),
    ],
)
def test_each_death_is_named(run, test, outcome, signature):
    assert run.says(test) == (outcome, signature)


def test_the_run_is_complete_and_red(run):
    assert run.status == 1
    assert run.record.complete
    assert [len(result.attempts) for result in run.record.tests.values()] == [1] * 7


def test_a_hang_keeps_its_log_stack_and_outputs(run):
    assert "about to hang" in run.log("test_hang")
    assert "in test_hang" in run.log("test_hang")
    assert "about to hang" in run.output
    assert "in _multicall" not in run.output
    assert run["test_hang"].outputs == {"tokens": [1, 2]}


def test_a_stuck_shutdown_keeps_the_first_failure(run):
    message = run["test_failure_then_stuck_shutdown"].message
    assert "token 3 is wrong" in message
    assert "teardown did not end" in message


def test_a_dead_loop_does_not_wait_for_the_deadline_and_can_be_a_known_issue(run):
    assert "after the loop died" in run["test_dead_loop"].message
    assert run["test_dead_loop"].known_issue == "known"
    assert "1 xfailed" in run.output


def test_a_poisoned_worker_is_replaced(suite, run):
    pids = {e.split()[1] for e in suite.events() if e.startswith(("poisoned", "survivor"))}
    assert len(pids) == 2


def test_only_a_bounded_part_of_a_flood_is_kept(run):
    assert len(run.log("test_flood")) <= 3 << 20


def test_nothing_is_left_behind(suite, run):
    untagged = [int(event) for event in suite.events() if event.isdigit()]
    assert len(untagged) == 2
    assert not [pid for pid in untagged if psutil.pid_exists(pid) and alive(psutil.Process(pid))]
    assert suite.processes() == []
    assert not list((suite.base / "tmp").glob("trtllm-gate-*"))


def test_junit_has_every_test(suite, run):
    cases = ElementTree.parse(suite.base / "junit.xml").iter("testcase")
    assert {case.get("name") for case in cases} == {t.split("::")[1] for t in run.record.tests}
