"""What the reports say was tested, how often, and on whose code."""

import json
from dataclasses import replace

import pytest
from rig.records import NOT_TESTABLE, PASSED, RUNTIME, failed, lacks, run_of
from rig.reports import TABLE, as_seen

from trtllm_gate.records.run import Issue
from trtllm_gate.reports.untested import beyond_the_suite

PARTS = {"upstream": "all of its Python", "ours": "the kernels"}
ON_SOURCE = replace(RUNTIME, simulated=True, kind="source", parts=PARTS)


def test_a_source_run_says_whose_code_ran_and_what_it_could_not_test(check):
    tests = {
        TABLE.format(1): PASSED,
        TABLE.format(2): NOT_TESTABLE,
        TABLE.format(3): replace(NOT_TESTABLE, capability="", message="no test of min_p"),
        "tests/lora/test_a.py::test_a": lacks("lora"),
    }
    run = run_of(tests, ON_SOURCE, left_out=["a.py::b", "a.py::c", "d.py"], extended_off=7)
    status, texts = check(run, run, options=["-v"])
    assert status == 0
    for text in as_seen(texts):
        assert "SOURCE, NO GPU" in text
        assert "Upstream's: all of its Python. Our stand-ins: the kernels" in text
        assert "simulat" not in text.lower()
        assert "only part of the suite" in text
        assert "Not testable on this target" in text
        assert "the C++ Executor (native code)" in text
        assert (
            "Not tested: 2 tests that this target cannot run (no test of min_p, the C++ Executor);"
            " what both releases lack (lora); 2 tests and 1 test file, deselected;"
            " 7 extended tests, off by default; several GPUs; CUDA graphs and GPU kernels;"
        ) in " ".join(text.split())
    document = json.loads(texts["verdict.json"])
    assert [document[key] for key in ("kind", "simulated", "partial")] == ["source", True, True]
    assert (document["changes"], document["lost"]) == ([], [])
    assert [group["tests"] for group in document["not_testable"]] == [
        [TABLE.format(3)],
        [TABLE.format(2)],
    ]
    assert document["not_tested"][6:] == beyond_the_suite()
    assert document["candidate"]["runtime"]["parts"] == PARTS


def test_what_a_real_run_did_test_is_not_called_untested(check):
    run = run_of({TABLE.format(1): replace(PASSED, details={"gpus": "2"})})
    assert json.loads(check(run, run)[1]["verdict.json"])["not_tested"] == beyond_the_suite()


def test_repeats_give_each_tests_rate_on_both_sides(check):
    old = dict.fromkeys([TABLE.format(1), TABLE.format(2)], [PASSED] * 3)
    new = old | {TABLE.format(2): [PASSED, failed(), PASSED]}
    status, texts = check(run_of(old, repeats=3), run_of(new, repeats=3))
    assert status == 1
    for text in as_seen(texts):
        assert "failed 0 of 3 in the baseline, 1 of 3 in the candidate" in text
        assert "Each test ran 3 times in the baseline and 3 in the candidate; 1 of 2 never" in text
    rates = json.loads(texts["verdict.json"])["rates"]
    assert [it["candidate"] for it in rates] == [{"failures": n, "runs": 3} for n in (1, 0)]


def test_a_rejected_option_is_named(check):
    refused = failed("input-rejected", "LLM got invalid argument: enable_x\nmore")
    status, texts = check(run_of({TABLE.format(1): PASSED}), run_of({TABLE.format(1): refused}))
    assert status == 1
    assert "invalid argument: enable_x" in json.loads(texts["verdict.json"])["summary"][0]
    assert all("that you gave it" in text and "xqa" not in text for text in as_seen(texts))


def test_what_only_the_simulator_lacks_is_not_blamed_on_the_release(check):
    lacking = failed("api-mismatch", "unrecognized arguments: --lora_plugin")
    run = run_of({TABLE.format(1): lacking}, replace(RUNTIME, simulated=True))
    status, texts = check(run, run)
    assert status == 3
    assert all("The simulator lacks" in text and "source:" in text for text in as_seen(texts))


@pytest.mark.parametrize(
    ("attempt", "words"),
    [(None, "not run"), (NOT_TESTABLE, "not testable on this target"), (PASSED, "1 passed")],
)
def test_a_known_issue_says_whether_its_tests_ran(check, attempt, words):
    listed = {TABLE.format(2): attempt} if attempt else {}
    issue = Issue("k", "Tables", "", "report", list(listed))
    run = run_of({TABLE.format(1): PASSED, **listed}, known_issues=[issue])
    assert all(f"{words})" in text for text in as_seen(check(run, run, options=["-v"])[1]))


@pytest.mark.parametrize(("attempt", "noted"), [(lacks("model-runner"), True), (PASSED, False)])
def test_a_feature_that_the_version_should_have_is_noted_if_a_test_missed_it(check, attempt, noted):
    run = run_of({TABLE.format(1): PASSED, TABLE.format(2): attempt})
    status, texts = check(run, run)
    assert (status, "the probe did not find it" in texts["terminal"]) == (0, noted)
