"""Plain pytest is green after a stray wrong token only if the race test failed and it went away."""

import pytest
from rig import Suite, issue

TESTS = """
RETRY = os.environ["PYTEST_XDIST_WORKER"] != "gw0"

@pytest.mark.alone
def test_race():
    if "RACE" in os.environ:
        raise CheckFailed("race", "4 of 9 batches were wrong")

@pytest.mark.parametrize("n", range(3))
def test_stray(runtime, n):
    if not RETRY or os.environ.get("STAYS") == str(n):
        raise CheckFailed("wrong-token", "no")
"""


@pytest.mark.parametrize(
    ("env", "status", "failed", "attempts"),
    [({"RACE": ""}, 0, 0, 2), ({"RACE": "", "STAYS": "2"}, 1, 1, 2), ({}, 1, 3, 1)],
    ids=["they go away", "one stays", "no race"],
)
def test_strays(tmp_path, env, status, failed, attempts):
    run = Suite(tmp_path, TESTS, issues=issue("test_race", "race")).run(**env)
    assert (run.status, run.output.count("\nFAILED ")) == (status, failed)
    assert len(run.record.tests["tests/whisper/test_it.py::test_stray[0]"].attempts) == attempts
    assert len(run.record.starts) == 3 + (attempts - 1)
