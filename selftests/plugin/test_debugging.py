"""pytest's own habits: debuggers, -s, -x, and listing the tests."""

import pytest
from rig import Suite

TESTS = """
def test_print(runtime, pytestconfig):
    print("HELLO")
    event(f"in a worker: {hasattr(pytestconfig, 'workerinput')}")

def test_logged_error(runtime):
    runtime.log_in_child(trt.BROADCAST)

@pytest.mark.timeout(0.2, func_only=True)
def test_slow(): time.sleep(60)

@pytest.mark.timeout(1, func_only=True)
def test_breakpoint():
    secret = 41
    breakpoint()
    assert secret

def test_fails():
    secret = 41
    assert not secret

def test_crashes(): trt.segfault()

def test_last(): pass
"""
NOTICE = "one process with no watchdog"


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path, TESTS)


@pytest.mark.parametrize("option", ["-n0", "-s", "-pno:xdist"])
def test_one_process_judges_and_records_as_workers_do(suite, option):
    run = suite.run(option, "-q", "-k", "print or logged or slow")
    assert (run.status, run.record.complete) == (1, True)
    assert NOTICE in run.output
    assert "in a worker: False" in suite.events()
    assert ("HELLO" in run.output) == (option == "-s")
    assert "HELLO" in run.log("test_print")
    assert run.says("test_logged_error") == ("failed", "broadcast")
    assert run.says("test_slow") == ("failed", "timeout")


@pytest.mark.parametrize(
    ("arguments", "typed", "status"),
    [
        (["--pdb", "-k", "fails"], "", 1),
        (["--trace", "-k", "fails"], "next\n", 1),
        (["-s", "-k", "breakpoint"], "", 0),
        (["-k", "breakpoint"], "!time.sleep(1.3)\n", 0),
    ],
    ids=["pdb", "trace", "breakpoint-with-s", "breakpoint-outlasts-the-deadline"],
)
def test_the_debugger_gets_the_terminal(suite, arguments, typed, status):
    run = suite.run(*arguments, typed=f"{typed}p secret + 1\ncontinue\ncontinue\n")
    assert run.status == status
    assert "(Pdb) 42" in run.output
    assert "no watchdog" in run.output


def test_quitting_the_debugger_ends_the_run(suite):
    run = suite.run("-k", "breakpoint or last", typed="quit\n")
    assert (run.status, run.record.decisive()) == (2, {})
    assert "crashed" not in run.output


@pytest.mark.parametrize("asking", [["-n1"], ["--gate-workers", "-n0"]], ids=["n1", "the-gate"])
def test_a_run_that_asks_for_workers_keeps_them(suite, asking):
    run = suite.run(*asking, "-s", "-k", "print or breakpoint")
    assert "in a worker: True" in suite.events()
    assert NOTICE not in run.output
    assert "breakpoint() has no terminal" in run["test_breakpoint"].message
    refused = suite.run(*asking, "--pdb")
    assert (refused.status, "--pdb does not work in workers" in refused.output) == (4, True)


def test_planning_runs_nothing_and_setting_up_passes_nothing(suite):
    plan = suite.run("--setup-plan", "-k", "print")
    assert (plan.status, suite.events(), plan.folder.exists()) == (0, [], False)
    assert "SETUP    F runtime" in plan.output
    only = suite.run("--setup-only", "-k", "print")
    assert (only.status, suite.events()) == (0, ["start plain", "stop plain"])
    assert only.says("test_print") == ("skipped", "")


@pytest.mark.parametrize("first", ["fails", "crashes"])
def test_x_stops_at_the_first_failure_with_status_1(suite, first):
    run = suite.run("-x", "-k", f"{first} or last")
    assert (run.status, run.record.complete) == (1, False)
    assert [test.partition("::")[2] for test in run.record.decisive()] == [f"test_{first}"]


def test_help_lists_our_options(suite):
    run = suite.run("--help")
    assert (run.status, "--llm-options" in run.output) == (0, True)
