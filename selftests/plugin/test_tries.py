"""A mistimed test is called again. No other failure is, and none is forgotten."""

import pytest
from rig import Suite

TESTS = """
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_well_timed

def test_late_twice(runtime, earlier_tries, record_output):
    event("late_twice")
    record_output("seen", earlier_tries())
    assert_well_timed(earlier_tries() == 2, "they meet")

def test_always_late(runtime):
    event("always_late")
    assert_well_timed(False, "they meet")

def test_not_a_matter_of_timing():
    event("not_a_matter_of_timing")
    assert_happened(False, "blocks are reused")

def test_wrong_in_the_second_try(earlier_tries):
    event("wrong_in_the_second_try")
    assert_well_timed(earlier_tries(), "they meet")
    raise CheckFailed("wrong-token", "no")

def test_wrong_in_the_first_try(earlier_tries):
    event("wrong_in_the_first_try")
    if not earlier_tries():
        with go_on():
            raise CheckFailed("wrong-token", "no")
    assert_well_timed(earlier_tries(), "they meet")

def test_logs_an_error_in_the_first_try(earlier_tries):
    event("logs_an_error_in_the_first_try")
    if not earlier_tries():
        trt.log(trt.BROADCAST)
    assert_well_timed(earlier_tries(), "they meet")
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Suite(tmp_path_factory.mktemp("tries"), TESTS)


@pytest.fixture(scope="module")
def run(suite):
    return suite.run()


@pytest.mark.parametrize(
    ("test", "calls", "result"),
    [
        ("late_twice", 3, ("passed", "")),
        ("always_late", 5, ("failed", "not-exercised")),
        ("not_a_matter_of_timing", 1, ("failed", "not-exercised")),
        ("wrong_in_the_second_try", 2, ("failed", "wrong-token")),
        ("wrong_in_the_first_try", 2, ("failed", "wrong-token")),
        ("logs_an_error_in_the_first_try", 2, ("failed", "broadcast")),
    ],
)
def test_calls_and_result(suite, run, test, calls, result):
    assert (suite.events().count(test), run.says(f"test_{test}")) == (calls, result)


def test_tries_cost_no_start(suite, run):
    assert suite.events().count("start plain") == 1


def test_only_the_first_try_is_recorded(run):
    assert run["test_late_twice"].outputs == {"seen": 0}
