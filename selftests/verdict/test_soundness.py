"""A pass needs runs that tested their targets, and tested something."""

from dataclasses import replace
from datetime import date

import pytest
from rig.records import NOT_TESTABLE, PASSED, RUNTIME, failed, lacks, run_of, said

from trtllm_gate.records.run import Problem
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.judge import judge, status_alone
from trtllm_gate.verdict.policy import Policy, Waiver

OURS, OWN = "tests/whisper/test_a.py::test_a", "tests/own/test_a.py::test_a"
EXECUTOR = "tests/executor/test_a.py::test_a"
WHEEL = "/wheels/tensorrt_llm-{}-cp312-cp312-linux_x86_64.whl"


@pytest.mark.parametrize(
    ("target", "imported", "fits"),
    [
        ("1.0", {}, True),
        ("1.0.0", {"version": "1.0.0+cu130"}, True),
        ("1.2.1", {}, False),
        ("1.0.0", {"version": "unknown"}, False),
        ("1.0.0", {"simulated": True}, False),
        (WHEEL.format("1.0.0"), {}, True),
        (WHEEL.format("1.2.1"), {}, False),
        ("source:1.0.0", {"simulated": True, "kind": "source"}, True),
        ("source:1.2.1", {"simulated": True, "kind": "source"}, False),
        ("/venv/bin/python", {}, True),
        ("/venv/bin/python", {"from_pythonpath": True}, False),
        ("installed", {"from_pythonpath": True}, True),
    ],
)
def test_what_was_imported_must_be_the_target(target, imported, fits):
    run = run_of({OURS: PASSED}, replace(RUNTIME, **imported), target=target)
    assert {change.signature for change in judge(run, run).changes} == (
        set() if fits else {"wrong-target"}
    )
    assert status_alone(run) is (ExitStatus.PASS if fits else ExitStatus.INCONCLUSIVE)


def test_two_environments_that_import_one_package():
    runtime = replace(RUNTIME, package_dir="/usr/lib/tensorrt_llm")
    old, new = (run_of({OURS: PASSED}, runtime, target=f"/{it}/bin/python") for it in "ab")
    assert said(judge(old, new)) == ("inconclusive", [("unknown", "wrong-target")])
    assert judge(old, old).name == "pass"


@pytest.mark.parametrize(("failing", "name"), [(OWN, "inconclusive"), (OURS, "blocked")])
def test_editing_your_own_tests_casts_doubt_only_on_them(failing, name):
    tests = {OURS: PASSED, OWN: PASSED}
    old = run_of(tests, inputs={"tests/own/test_a.py": "1"})
    new = run_of(tests | {failing: failed()}, inputs={"tests/own/test_a.py": "2"})
    assert judge(old, new).name == name


@pytest.mark.parametrize("signature", ["input-rejected", "api-mismatch"])
def test_a_keyword_of_yours_that_is_now_rejected_blocks_and_can_be_waived(signature):
    runs = run_of({OWN: PASSED}), run_of({OWN: failed(signature)})
    assert said(judge(*runs)) == ("blocked", [("regression", signature)])
    for run in runs:
        run.tests |= run_of({OURS: PASSED}).tests
    assert judge(*runs, Policy(waivers=(Waiver(OWN, signature, "why", date.max),))).name == "pass"


def test_a_module_of_yours_that_no_longer_imports_blocks():
    message = "tests/own/test_a.py was not collected: cannot import name 'Gone'"
    new = run_of({OURS: PASSED}, problems=[Problem("collection-error", message, "input-rejected")])
    old = run_of({OURS: PASSED, OWN: PASSED}, inputs={"tests/own/test_a.py": "imported only here"})
    assert said(judge(old, new)) == ("blocked", [("regression", "input-rejected")])
    assert judge(new, new).name == "inconclusive"


@pytest.mark.parametrize(
    ("tests", "name"),
    [
        ({EXECUTOR: NOT_TESTABLE}, "pass"),
        ({EXECUTOR: NOT_TESTABLE, f"{EXECUTOR}2": lacks("llm-pytorch")}, "pass"),
        ({EXECUTOR: NOT_TESTABLE, f"{EXECUTOR}2": failed(known_issue="k")}, "inconclusive"),
        ({"tests/lora/test_a.py::test_a": lacks("lora")}, "pass"),
    ],
)
def test_an_area_in_which_nothing_could_run(tests, name):
    run = run_of({OURS: PASSED, **tests})
    assert judge(run, run).name == name


def test_a_run_that_could_test_nothing_is_no_pass():
    nothing = run_of({EXECUTOR: NOT_TESTABLE})
    assert said(judge(nothing, nothing)) == ("inconclusive", [("unknown", "nothing-tested")])
    assert status_alone(nothing) is ExitStatus.INCONCLUSIVE


@pytest.mark.parametrize(("capability", "name"), [("executor", "blocked"), ("ngram", "pass")])
def test_what_the_baseline_release_had_is_lost_though_it_was_not_testable(capability, name):
    old, new = (run_of({OURS: PASSED, EXECUTOR: it}) for it in (NOT_TESTABLE, lacks(capability)))
    assert judge(old, new).name == name


@pytest.mark.parametrize(("attempts", "name"), [(3, "inconclusive"), (4, "blocked")])
def test_repeats_share_the_gpu_so_only_a_retry_proves_a_lack_of_memory(attempts, name):
    new = run_of({OURS: [failed("out-of-memory")] * attempts}, repeats=3)
    assert judge(run_of({OURS: PASSED}), new).name == name


@pytest.mark.parametrize(
    ("signature", "name"), [("input-rejected", "blocked"), ("wrong-token", "inconclusive")]
)
def test_rejected_options_block_even_if_the_baseline_could_not_test_them(signature, name):
    old = run_of({OURS: PASSED, EXECUTOR: NOT_TESTABLE})
    assert judge(old, run_of({OURS: PASSED, EXECUTOR: failed(signature)})).name == name
