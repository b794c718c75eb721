from dataclasses import replace

import pytest
from rig.records import PASSED, failed, run_of

from trtllm_gate.reports.report import describe
from trtllm_gate.verdict.judge import judge

OLD = {"tokens": [5, 6, 7], "margins": [0, 0.001, 0]}


def verdict(new, attempt=PASSED, **fields):
    old, new = ({"tests/a/b": replace(attempt, outputs={"greedy-0": it})} for it in (OLD, new))
    return judge(run_of(old), run_of(new, **fields))


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (OLD | {"margins": [0, 0, 0]}, []),
        ({"tokens": [5, 9, 1], "margins": [0, 0.004, 0.5]}, ["token 1 was 6, is 9, margin 0.003"]),
        ({"tokens": [5, 6], "margins": [0, 0]}, ["token 2 was 7, is the end"]),
        ({"tokens": [4]}, ["token 0 was 5, is 4"]),
        ([1], ["the value differs"]),
    ],
)
def test_the_first_difference(new, words):
    found = verdict(new)
    assert (found.name, found.changes, found.outputs_compared) == ("pass", [], 1)
    assert list(map(describe, found.drift)) == words


def test_only_passing_tests_of_comparable_runs_drift():
    assert verdict({"tokens": [4]}, failed()).drift == []
    assert verdict({"tokens": [4]}, suite="another").drift == []
