"""Only what got worse blocks, and what the runs cannot tell is never a pass."""

from dataclasses import replace
from datetime import date

import pytest
from rig.records import NOT_TESTABLE, PASSED, RUNTIME, failed, lacks, run_of, said

from trtllm_gate.commands.policy_file import read_policy
from trtllm_gate.records.run import Attempt, Failure, Issue, Outcome, Problem, Service
from trtllm_gate.storage.suite import suite_issues
from trtllm_gate.util.errors import ExitStatus, InputError
from trtllm_gate.verdict.judge import judge, status_alone
from trtllm_gate.verdict.policy import Policy, Waiver

IT, SIBLING, OTHER = (f"tests/serve/test_a.py::test_{name}" for name in "abc")
KNOWN = failed("option-ignored", known_issue="ignored-options")
REFUSES = Attempt(Outcome.UNSUPPORTED, "refused", "this release refuses presence_penalty")


def side(attempt, sibling=PASSED, **fields):
    """IT and SIBLING share a setup, and `fields` are of their results."""
    run = run_of({IT: attempt, SIBLING: sibling, OTHER: PASSED})
    for test in (IT, SIBLING):
        run.tests[test] = replace(run.tests[test], **{"setup": "server/a", **fields})
    return run


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({}, "pass"),
        ({"sibling": failed()}, "inconclusive"),
        ({"own_input": True}, "inconclusive"),
        ({"own_input": True, "service": "chat"}, "pass"),
    ],
)
def test_the_same_unlisted_failure_on_both_sides(fields, name):
    run = side(failed(), **fields)
    assert judge(run, run).name == name


def test_a_failure_in_a_new_feature_blocks_only_if_it_is_required():
    runs = [side(it, needs=["medusa"]) for it in (lacks("medusa"), failed())]
    assert said(judge(*runs)) == ("pass", [("new-failing", "wrong-token")])
    changes = judge(*runs, Policy(require=("medusa",))).changes
    assert [(it.kind, it.effect) for it in changes] == [
        ("required", "blocked"),
        ("new-failing", "blocked"),
    ]


def test_a_failure_in_the_successor_of_a_lost_feature_blocks():
    gone, successor = "tests/medusa/test_a.py::test_a", "tests/medusa/test_eagle3.py::test_a"
    later = replace(RUNTIME, capabilities=frozenset({"eagle3"}))
    old = run_of({gone: PASSED, successor: lacks("eagle3")})
    new = run_of({gone: lacks("medusa"), successor: failed()}, later)
    changes = judge(old, new, Policy(accept=("medusa",))).changes
    assert {it.test: it.effect for it in changes} == {gone: "blocked", successor: "blocked"}


def test_a_list_of_options_with_no_test_is_no_lost_result():
    gap = replace(NOT_TESTABLE, capability="", message="sampling fields with no test: top_z")
    assert said(judge(side(PASSED), side(gap))) == ("pass", [])


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ([KNOWN], ("pass", [("refused", "unsupported")])),
        ([KNOWN, PASSED], ("blocked", [("lost", "unsupported")])),
    ],
)
def test_a_refusal_of_what_never_worked_is_no_loss(old, expected):
    assert said(judge(side(old), side(REFUSES))) == expected


@pytest.mark.parametrize(("errors", "name"), [(["HTTP 400"], "blocked"), ([], "inconclusive")])
def test_a_request_field_that_is_now_rejected_is_no_mistake_of_the_suite(errors, name):
    assert judge(side(PASSED), side(failed("api-mismatch", errors=errors))).name == name


@pytest.mark.parametrize(("before", "shown"), [(["RequestError"], True), ([], False)])
def test_another_kind_of_error_is_shown(before, shown):
    runs = (side(replace(PASSED, errors=errors)) for errors in (before, ["ValueError"]))
    assert said(judge(*runs)) == ("pass", [("other-error", "error-kind")] * shown)


def test_a_further_failure_counts_like_any_other():
    worse = side(replace(KNOWN, also=[Failure("wrong-usage")]))
    (change,) = judge(side(KNOWN), worse).changes
    assert (change.signature, change.effect) == ("wrong-usage", "blocked")
    assert [(it.signature, it.kind) for it in change.also] == [("option-ignored", "still-failing")]
    assert status_alone(worse) is ExitStatus.BLOCKED
    assert judge(worse, side(failed("wrong-usage"))).name == "pass"


def cannot_start(signature, first=IT, **fields):
    tried = failed(signature, "the error", in_start=True)
    attempts = tried, failed("not-started", "the error")
    return side(*(attempts if first == IT else reversed(attempts)), **fields)


@pytest.mark.parametrize(
    ("old", "new", "name", "where"),
    [
        (side(PASSED), cannot_start("event-loop"), "blocked", "candidate"),
        (side(failed("event-loop")), cannot_start("event-loop"), "blocked", "candidate"),
        (side(PASSED), cannot_start("out-of-memory"), "inconclusive", "candidate"),
        (cannot_start("segfault"), cannot_start("segfault", SIBLING), "inconclusive", "both"),
        (cannot_start("segfault"), side(PASSED), "pass", "baseline"),
        (cannot_start("segfault"), side(PASSED, own_input=True), "inconclusive", "baseline"),
    ],
)
def test_a_runtime_that_cannot_start_is_one_cause_with_a_side(old, new, name, where):
    verdict = judge(old, new)
    assert verdict.name == name
    assert [(it.cannot_start, it.message) for it in verdict.changes] == [(where, "the error")] * 2
    assert len({change.signature for change in verdict.changes}) == 1


@pytest.mark.parametrize(
    ("attempt", "sibling", "name"),
    [
        (replace(NOT_TESTABLE, capability="cpp-decoder"), PASSED, "pass"),
        (replace(NOT_TESTABLE, capability=""), PASSED, "inconclusive"),
        (NOT_TESTABLE, PASSED, "inconclusive"),
        (KNOWN, KNOWN, "inconclusive"),
    ],
)
def test_a_service_that_was_not_proven_is_never_a_pass(attempt, sibling, name):
    run = side(attempt, sibling, service="chat")
    assert judge(run, run).name == status_alone(run).name.lower() == name


def test_a_service_counts_whatever_the_areas_and_must_have_tests():
    runs = [side(it, service="chat") for it in (PASSED, failed())]
    assert judge(*runs, Policy(other_areas=("serve",))).name == "blocked"
    absent = replace(side(PASSED), services={"chat": Service()})
    assert said(judge(absent, absent)) == ("inconclusive", [("unknown", "service-not-tested")])


def test_an_older_runs_doubt_about_its_version_number_does_not_count():
    run = replace(side(PASSED), problems=[Problem("probe-mismatch", "it still has medusa")])
    assert judge(run, run).name == "pass"


def test_an_issue_that_is_only_presumed_does_not_block_a_required_feature_untested():
    issue = Issue("ignored-options", "", "", "reproduced", [], presumed=True)
    run = replace(side(PASSED), known_issues=[issue])
    policy = Policy(require=(issue.id,), known_issues=suite_issues())
    assert said(judge(run, run, policy)) == ("inconclusive", [("unknown", "required-not-tested")])


def test_a_waiver_can_name_a_known_issue(tmp_path):
    text = 'strict = true\n[[waiver]]\nissue = "{}"\nreason = "why"\nexpires = 9999-12-31\n'
    (path := tmp_path / "policy.toml").write_text(text.format("ignored-options"))
    policy = read_policy(path)
    assert policy.strict
    assert policy.waivers == (Waiver("*", "", "why", date.max, "ignored-options"),)
    assert judge(side(PASSED), side(KNOWN), policy).name == "pass"
    unlisted = judge(side(PASSED), side(failed("option-ignored")), policy)
    assert unlisted.name == "blocked"
    assert unlisted.stale == ["the waiver for ignored-options covers no failure of the candidate"]
    path.write_text(text.format("ignored-option"))
    with pytest.raises(InputError, match="Did you mean 'ignored-options'"):
        read_policy(path)
