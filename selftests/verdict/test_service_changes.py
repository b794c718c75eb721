from dataclasses import replace

import pytest
from rig.records import PASSED, failed, run_of, said

from trtllm_gate.records.run import Attempt, Outcome
from trtllm_gate.records.services import ANSWER, CAPACITY, AnswerShape, Capacity
from trtllm_gate.verdict.judge import judge

SERVED = AnswerShape("line 4", 200, ["id", "usage.total_tokens"], ["stop"], "text", 9)
REFUSED = Attempt(
    Outcome.UNSUPPORTED, "refused", outputs={ANSWER: vars(AnswerShape("line 4", 400))}
)


def verdict(*attempts):
    runs = [run_of({"tests/service/a": it, "tests/service/b": PASSED}) for it in attempts]
    for result in (result for run in runs for result in run.tests.values()):
        result.service = "chat"
    return said(judge(*runs))


def answered(attempt=PASSED, **changes):
    return replace(attempt, outputs={ANSWER: vars(replace(SERVED, **changes))})


def sized(pool=1000, longest=100, free=50):
    return replace(PASSED, outputs={CAPACITY: vars(Capacity(pool, longest, free))})


CASES = {
    "same": (answered(), answered(), "pass", None),
    "new-field": (answered(fields=["id"]), answered(), "pass", None),
    "lost-field": (answered(), answered(fields=["id"]), "blocked", "lost-field"),
    "finish": (answered(), answered(finishes=["length"]), "blocked", "finish-changed"),
    "other-text": (answered(), answered(finishes=["length"], text_digest="x"), "pass", None),
    "prompt": (answered(), answered(prompt_tokens=12), "pass", "prompt-changed"),
    "now-refused": (answered(), REFUSED, "blocked", "now-refused"),
    "wrong-then-refused": (answered(failed("off-guide")), REFUSED, "blocked", "now-refused"),
    "refused-by-both": (REFUSED, REFUSED, "pass", "refused"),
    "half-the-pool": (sized(), sized(pool=500), "blocked", "smaller-pool"),
    "half-the-memory": (sized(), sized(pool=500, free=25), "pass", None),
    "a-little-less": (sized(), sized(pool=900), "pass", "smaller-pool"),
    "shorter": (sized(), sized(longest=50), "blocked", "shorter-sequences"),
    "not-reported": (sized(), sized(longest=None), "pass", "shorter-sequences"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_two_sides_of_a_service(case):
    old, new, name, signature = CASES[case]
    found, changes = verdict(old, new)
    assert (found, [it for _, it in changes]) == (name, [signature] if signature else [])
