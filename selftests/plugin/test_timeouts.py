"""pytest-timeout's settings choose the deadline, and the watchdog enforces it."""

import math
from types import SimpleNamespace

import pytest
from rig import Suite

from trtllm_gate.plugin.worker.timeouts import Timeouts, timeouts_of

TESTS = """
@pytest.mark.timeout(60)
def test_longer(): time.sleep(0.7)

@pytest.mark.timeout(0.3, method="thread", func_only=True)
def test_native_hang(): trt.hang()

@pytest.mark.timeout(func_only=True)
def test_sleep(): time.sleep(60)

@pytest.mark.timeout(0)
def test_none(gate): assert gate.status_dir.read_state().allowed == float("inf")
"""


def test_the_deadline_is_longer_or_shorter_and_leaves_a_stack(tmp_path):
    run = Suite(tmp_path, TESTS).run("--timeout=0.5")
    assert run.says("test_longer") == run.says("test_none") == ("passed", "")
    for test, seconds in (("test_native_hang", "0.3"), ("test_sleep", "0.5")):
        assert run.says(test) == ("hung", "timeout")
        assert f"within {seconds} s" in run[test].message
        assert f"in {test}" in run.log(test)


def test_the_same_when_pytest_has_loaded_the_plugin_itself(tmp_path):
    run = Suite(tmp_path, TESTS).run("-ptimeout", "-o", "timeout=0.2", "-k", "longer or none")
    assert run.status == 0


def item_with(marker=None, ini="", **options):
    options = {"timeout": None, "test_timeout": None} | options
    config = SimpleNamespace(
        option=SimpleNamespace(**options), getoption=options.get, getini={"timeout": ini}.get
    )
    return SimpleNamespace(config=config, nodeid="test_it", get_closest_marker=lambda _: marker)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (300, 300)),
        ({"ini": "7"}, (7, 7)),
        ({"ini": "7", "test_timeout": 8}, (8, 8)),
        ({"test_timeout": 8, "timeout": 900}, (900, 900)),
        ({"timeout": 0}, (math.inf, math.inf)),
        ({"timeout": 9, "marker": pytest.mark.timeout(timeout=2)}, (2, 2)),
        ({"test_timeout": 8, "marker": pytest.mark.timeout(2, func_only=True)}, (2, 8)),
    ],
)
def test_the_more_specific_setting_wins(monkeypatch, settings, expected):
    monkeypatch.delenv("PYTEST_TIMEOUT", raising=False)
    assert timeouts_of(item_with(**settings)) == Timeouts(*expected)


def test_the_variable_outranks_the_ini_option(monkeypatch):
    monkeypatch.setenv("PYTEST_TIMEOUT", "6")
    assert timeouts_of(item_with(ini="7")).call == 6


def test_a_timeout_that_is_no_number_names_its_test():
    with pytest.raises(pytest.UsageError, match="test_it: the timeout 'soon'"):
        timeouts_of(item_with(pytest.mark.timeout("soon")))
