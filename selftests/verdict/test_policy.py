import itertools
from dataclasses import replace
from datetime import date

import pytest
from rig.records import NOT_TESTABLE, PASSED, RUNTIME, failed, lacks, run_of, said

from trtllm_gate.records.run import Attempt, Issue, Outcome
from trtllm_gate.storage.suite import suite_issues
from trtllm_gate.verdict.judge import judge
from trtllm_gate.verdict.policy import Policy, Waiver

TODAY = date(2030, 6, 1)
WHISPER = "tests/whisper/test_a.py::test_b[batch2]"
TABLE = "tests/medusa/test_executor.py::test_medusa[medusa_table-batch2]"
CONTROLS = {f"tests/{area}/test_c.py::test_c": PASSED for area in ("whisper", "medusa")}
KNOWN = failed("broadcast", known_issue="medusa-prompt-table")
TABLES_REQUIRED = {"require": ("medusa-prompt-table",), "known_issues": suite_issues()}


def verdict(test, old, new, **policy):
    runs = (run_of({**CONTROLS, test: attempt}) for attempt in (old, new))
    return judge(*runs, Policy(today=TODAY, **policy))


@pytest.mark.parametrize(
    ("test", "signature", "expires", "name", "stale"),
    [
        (WHISPER, "wrong-token", TODAY, "pass", None),
        ("tests/whisper/*[batch2]", "wrong-token", TODAY, "pass", None),
        (WHISPER, "wrong-token", date(2030, 5, 31), "blocked", "expired on 2030-05-31"),
        (WHISPER, "wrong-tokn", TODAY, "blocked", "regression [wrong-token]"),
        (WHISPER.replace("sp", "ps"), "wrong-token", TODAY, "blocked", f"mean {WHISPER}?"),
        ("tests/medusa/*", "wrong-token", TODAY, "blocked", "no longer needed"),
    ],
)
def test_a_waiver(test, signature, expires, name, stale):
    found = verdict(WHISPER, PASSED, failed(), waivers=(Waiver(test, signature, "why", expires),))
    assert found.name == name
    assert [stale in entry for entry in found.stale] == ([True] if stale else [])
    assert found.changes[0].excuse == ("" if stale else "waived until 2030-06-01: why")


@pytest.mark.parametrize(
    ("attempt", "name"), [(failed("disk-full"), "inconclusive"), (lacks("medusa"), "blocked")]
)
def test_doubts_and_losses_cannot_be_waived(attempt, name):
    waiver = Waiver("*", attempt.signature or attempt.capability, "why", TODAY)
    assert verdict(WHISPER, PASSED, attempt, waivers=(waiver,)).name == name


def test_only_the_areas_relied_on_count():
    policy = {"areas": ("whisper",), "other_areas": ("medusa",)}
    assert said(verdict(TABLE, PASSED, failed(), **policy)) == (
        "pass",
        [("regression", "wrong-token")],
    )
    assert verdict(WHISPER, PASSED, failed(), **policy).name == "blocked"
    assert verdict("tests/mine/test_a.py::test_b", PASSED, failed(), **policy).name == "blocked"


def test_an_area_relied_on_must_be_tested():
    found = verdict(WHISPER, PASSED, PASSED, areas=("sampling",))
    assert said(found) == ("inconclusive", [("unknown", "area-not-tested")])


@pytest.mark.parametrize(
    ("test", "attempt", "name"),
    [
        (TABLE, KNOWN, "blocked"),
        (TABLE, lacks("medusa"), "blocked"),
        (TABLE, PASSED, "pass"),
        (TABLE, NOT_TESTABLE, "inconclusive"),
        (WHISPER, PASSED, "inconclusive"),
    ],
)
def test_a_required_feature(test, attempt, name):
    assert verdict(test, attempt, attempt).name == "pass"
    assert verdict(test, attempt, attempt, **TABLES_REQUIRED).name == name


def test_a_required_feature_that_is_known_broken_blocks_untested():
    run = run_of(CONTROLS, known_issues=[Issue("medusa-prompt-table", "", "", "report", [])])
    found = judge(run, run, Policy(**TABLES_REQUIRED))
    assert said(found) == ("blocked", [("required", "medusa-prompt-table")])


def test_another_features_known_issue_does_not_block_a_required_one():
    run = run_of(CONTROLS, known_issues=[Issue("finish-reason", "", "", "source", [])])
    assert judge(run, run, Policy(**TABLES_REQUIRED)).name == "inconclusive"


def test_a_required_capability():
    found = verdict(WHISPER, PASSED, PASSED, require=("medusa", "llm-kv-events"))
    assert said(found) == ("blocked", [("required", "llm-kv-events")])


@pytest.mark.parametrize(
    "attempts", list(itertools.permutations([failed(), failed("kv-leaf"), failed("kv-leaf")]))
)
def test_a_waiver_must_cover_every_failing_attempt(attempts):
    waivers = tuple(Waiver("*", name, "why", TODAY) for name in ("wrong-token", "kv-leaf"))
    found = verdict(WHISPER, PASSED, list(attempts), waivers=waivers[:1])
    assert (said(found), found.stale) == (("blocked", [("regression", "kv-leaf")]), [])
    assert verdict(WHISPER, PASSED, list(attempts), waivers=waivers).name == "pass"


CRASHED = Attempt(Outcome.CRASHED, "segfault")


@pytest.mark.parametrize("recorded", [True, False], ids=["by its needs", "by its area"])
@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ([], [], "inconclusive"),
        ([NOT_TESTABLE], [NOT_TESTABLE], "inconclusive"),
        ([PASSED, PASSED], [CRASHED, CRASHED], "blocked"),
        ([CRASHED, PASSED], [CRASHED, PASSED], "blocked"),
        ([KNOWN], [KNOWN], "blocked"),
        ([PASSED, PASSED], [KNOWN, PASSED], "blocked"),
        ([KNOWN, PASSED], [KNOWN, PASSED], "pass"),
        ([NOT_TESTABLE, PASSED], [NOT_TESTABLE, PASSED], "pass"),
    ],
)
def test_a_required_capability_must_be_seen_to_work(recorded, old, new, name):
    runs = []
    for attempts in (old, new):
        medusa = {f"tests/medusa/test_a.py::test_{n}": it for n, it in enumerate(attempts)}
        runs.append(run := run_of({WHISPER: PASSED, **medusa}))
        if recorded:
            for test, result in run.tests.items():
                result.needs = ["medusa"] if test in medusa else []
    policy = Policy(areas=("whisper",), other_areas=("medusa",))
    assert judge(*runs, policy).name == "pass"
    assert judge(*runs, replace(policy, require=("medusa",))).name == name


def test_a_policy_cannot_rely_on_what_is_not_testable():
    tests = {WHISPER: PASSED, "tests/lora/test_a.py::test_a": NOT_TESTABLE}
    run = run_of(tests, replace(RUNTIME, simulated=True))
    assert judge(run, run).name == "pass"
    for policy in (Policy(areas=("lora",)), Policy(require=("lora",))):
        (change,) = judge(run, run, policy).changes
        assert change.effect == "inconclusive"
        assert change.message.endswith("not testable on this target")


def test_of_many_stale_waivers_all_are_named_and_a_few_get_a_hint():
    waivers = tuple(Waiver(f"{WHISPER}{n}", "a", "why", TODAY) for n in range(500))
    stale = verdict(WHISPER, PASSED, PASSED, waivers=waivers).stale
    assert (len(stale), sum("Did you mean" in note for note in stale)) == (500, 5)
