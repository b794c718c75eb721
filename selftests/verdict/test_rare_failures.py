"""Intermittent issues, lucky passes, and stray wrong values on a release that has a race."""

from dataclasses import replace

import pytest
from rig.records import PASSED, failed, run_of

from trtllm_gate.records.races import possible_strays
from trtllm_gate.records.run import Failure, Issue
from trtllm_gate.records.summary import outcome_counts
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.judge import judge, status_alone
from trtllm_gate.verdict.repeats import lucky_passes

IT, RACE_TEST, OTHER = (f"tests/executor/test_a.py::test_{name}" for name in "abc")
ATTEMPTS = {
    "p": PASSED,
    "k": failed("wrong-logits", known_issue="rare"),
    "w": failed("wrong-token"),
    "t": failed("wrong-token", details={"backend": "tensorrt"}),
    "e": failed("event-loop"),
    "s": failed("seed", known_issue="steady"),
    "a": failed("seed", known_issue="steady", also=[Failure("wrong-score")]),
}


def side(history, listed=True, race=False):
    provoked = failed("race", known_issue="overlap-race") if race else PASSED
    tests = {IT: [ATTEMPTS[letter] for letter in history], RACE_TEST: provoked, OTHER: PASSED}
    issue = Issue("rare", "", "", "reproduced", [IT], intermittent=True)
    return run_of(tests, known_issues=[issue] if listed else [])


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("p", "kp", "pass"),
        ("kp", "kkk", "pass"),
        ("pppk", "kkk", "pass"),
        ("p", "k", "inconclusive"),
        ("p", "kkk", "blocked"),
        ("p" * 11, "kkp", "blocked"),
        ("p", "wp", "blocked"),
        ("ppw", "wp", "pass"),
    ],
)
def test_a_failure_that_comes_and_goes(old, new, name):
    assert judge(side(old), side(new)).name == name


def test_an_intermittent_issue_that_only_the_candidate_has_blocks():
    assert judge(side("p", listed=False), side("kp")).name == "blocked"


@pytest.mark.parametrize(
    ("old", "new", "lucky"),
    [
        ("p", "kkk", [IT]),
        ("p", "wp", [IT]),
        ("p", "kkp", []),
        ("p", "www", []),
        ("kp", "kp", []),
        ("p", "p", []),
    ],
)
def test_which_passes_may_be_luck(old, new, lucky):
    assert lucky_passes(side(old), side(new)) == lucky


def test_of_the_race_only_its_own_test_is_repeated():
    assert lucky_passes(side("p"), side("wp", race=True)) == [RACE_TEST]


@pytest.mark.parametrize(
    ("old", "new", "races", "name", "signature"),
    [
        ("p", "wp", (True, True), "pass", "race"),
        ("s", "as", (True, True), "pass", "race"),
        ("p", "wp", (False, True), "blocked", "race"),
        ("p", "wp", (True, False), "blocked", "wrong-token"),
        ("p", "w", (True, True), "blocked", "wrong-token"),
        ("wp", "wwp", (True, True), "blocked", "wrong-token"),
        ("p", "tp", (True, True), "blocked", "wrong-token"),
        ("p", "ep", (True, True), "blocked", "event-loop"),
    ],
)
def test_a_stray_belongs_to_the_race(old, new, races, name, signature):
    verdict = judge(side(old, race=races[0]), side(new, race=races[1]))
    assert verdict.name == name
    assert [change.signature for change in verdict.changes if change.test == IT] == [signature]


def test_one_run_alone_treats_a_stray_likewise():
    stray = side("wp", race=True)
    assert status_alone(stray) is ExitStatus.PASS
    assert outcome_counts(stray) == "2 failed as known issues, 1 passed"
    for run in (side("wp"), side("ww", race=True), replace(stray, repeats=2)):
        assert status_alone(run) is ExitStatus.BLOCKED


def test_wrong_values_need_a_retry_only_where_there_is_a_race():
    assert [possible_strays(side("w", race=race)) for race in (True, False)] == [[IT], []]
