"""The verdict table, over every pair of outcomes."""

from dataclasses import replace

import pytest

from trtllm_gate.records.run import Attempt, Outcome, Problem, Result, Run, Runtime
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.judge import judge, status_alone
from trtllm_gate.verdict.policy import Policy

RUNTIME = Runtime("1.0.0", False, "build", "L4", frozenset({"executor", "medusa"}))
PASSED, FAILED = Attempt(Outcome.PASSED), Attempt(Outcome.FAILED, "a")
STATES = {
    "passed": [PASSED],
    "failed": [FAILED],
    "other": [Attempt(Outcome.FAILED, "b")],
    "crashed": [Attempt(Outcome.CRASHED, "a")],
    "hung": [Attempt(Outcome.HUNG, "a")],
    "flaky": [FAILED, PASSED],
    "unsupported": [Attempt(Outcome.UNSUPPORTED, capability="medusa")],
    "private": [Attempt(Outcome.NOT_APPLICABLE)],
    "not-testable": [Attempt(Outcome.NOT_APPLICABLE, "not-testable")],
}
DOUBTS = {
    "absent": None,
    "no-result": [],
    "skipped": [Attempt(Outcome.SKIPPED)],
    **{
        signature: [Attempt(Outcome.FAILED, signature)]
        for signature in ("out-of-memory", "disk-full", "api-mismatch", "killed", "not-run")
    },
    "no-stand-in": [Attempt(Outcome.FAILED, "no-stand-in", known_issue="k")],
}
# Baselines down, candidates across, both in the order of STATES.
TABLE = """
-     reg   reg   reg   reg   reg   lost  n/a   gap
fixed still chg   dies  dies  still lost  n/a   gap
fixed chg   still dies  dies  chg   lost  n/a   gap
fixed still chg   still still still lost  n/a   gap
fixed still chg   still still still lost  n/a   gap
fixed reg   reg   reg   reg   still lost  n/a   gap
fixed new   new   new   new   new   -     n/a   -
n/a   new   new   new   new   new   lost  n/a   -
-     new?  new?  new?  new?  new?  lost  n/a   -
"""
# The kinds; then the verdict, that with `strict`, and that when a known issue covers the candidate.
MEANING = {
    "-": ([], "pass", "pass", "pass"),
    "reg": (["regression"], "blocked", "blocked", "blocked"),
    "lost": (["lost"], "blocked", "blocked", "blocked"),
    "chg": (["changed"], "blocked", "blocked", "pass"),
    "dies": (["changed"], "blocked", "blocked", "blocked"),
    "new": (["new-failing"], "pass", "blocked", "pass"),
    "new?": (["new-failing"], "inconclusive", "blocked", "pass"),
    "still": (["still-failing"], "pass", "inconclusive", "pass"),
    "gap": (["unknown"], "inconclusive", "inconclusive", "inconclusive"),
    "fixed": (["fixed"], "pass", "pass", "pass"),
    "n/a": (["not-applicable"], "pass", "pass", "pass"),
}
CELLS = [
    (old, new, cell)
    for old, row in zip(STATES, TABLE.strip().splitlines(), strict=True)
    for new, cell in zip(STATES, row.split(), strict=True)
]


def run_of(attempts=(PASSED,), **changes):
    tests = {"control": Result("whisper", [PASSED])}
    if attempts is not None:
        tests["it"] = Result("whisper", list(attempts))
    return replace(Run("installed", "suite", True, RUNTIME, tests), **changes)


def said(verdict):
    return verdict.name, [change.signature for change in verdict.changes]


def test_the_states_cover_every_outcome():
    attempts = [a for state in (*STATES.values(), *DOUBTS.values()) for a in state or ()]
    assert {attempt.outcome for attempt in attempts} == set(Outcome)


@pytest.mark.parametrize(("old", "new", "cell"), CELLS)
def test_the_table(old, new, cell):
    kinds, *names = MEANING[cell]
    known = [replace(a, known_issue="k") if a.outcome.failing else a for a in STATES[new]]
    cases = (STATES[new], False), (STATES[new], True), (known, True)
    for (attempts, strict), expected in zip(cases, names, strict=True):
        verdict = judge(run_of(STATES[old]), run_of(attempts), Policy(strict=strict))
        assert [change.kind.value for change in verdict.changes] == kinds
        assert verdict.name == expected


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_on_either_side_is_unknown(doubt):
    for other in (*STATES.values(), []):
        sides = run_of(DOUBTS[doubt]), run_of(other)
        for verdict in (judge(*sides), judge(*reversed(sides))):
            assert [change.kind.value for change in verdict.changes] == ["unknown"]
            assert verdict.name == "inconclusive"


KNOWN = replace(FAILED, known_issue="k")


@pytest.mark.parametrize("blip", ["timeout", "out-of-memory"])
@pytest.mark.parametrize("attempts", [[KNOWN], [KNOWN, PASSED]], ids=["always", "sometimes"])
def test_a_blip_in_the_baseline_excuses_nothing(blip, attempts):
    baseline = run_of([Attempt(Outcome.HUNG, blip), PASSED])
    assert said(judge(baseline, run_of(attempts))) == ("blocked", ["a"])


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ((1, 2), (1, 2), "pass"),
        ((1, 2), (3, 3), "blocked"),
        ((1, 20), (6, 20), "blocked"),  # Fisher's exact test gives 0.046
        ((1, 20), (5, 20), "pass"),  # and here 0.091
        ((9, 20), (1, 20), "pass"),
    ],
)
def test_a_known_issue_that_shows_now_and_then_may_not_show_more_often(old, new, name):
    runs = [run_of([KNOWN] * bad + [PASSED] * (total - bad)) for bad, total in (old, new)]
    assert judge(*runs).name == name


def test_blocked_outranks_inconclusive():
    verdict = judge(run_of(), run_of([FAILED], complete=False))
    assert said(verdict) == ("blocked", ["a", "incomplete"])


@pytest.mark.parametrize(
    ("changes", "signature"),
    [
        ({"runtime": replace(RUNTIME, gpu="H100")}, "different-gpus"),
        ({"suite": "another"}, "different-suites"),
        ({"runtime": replace(RUNTIME, versions={"stand-ins": "edited"})}, "different-suites"),
        ({"inputs": {"recipes/chat.toml": "edited"}}, "different-inputs"),
        ({"target": "1.2.1"}, "wrong-target"),
        ({"problems": [Problem("wrong-runtime", "a conftest.py hides it")]}, "wrong-runtime"),
        ({"models": {"llama": "2"}}, "different-weights"),
    ],
)
def test_runs_that_differ_in_more_than_the_release(changes, signature):
    baseline = run_of(models={"llama": "1"})
    assert said(judge(baseline, run_of(**changes))) == ("inconclusive", [signature])
    assert said(judge(baseline, run_of([FAILED], **changes))) == ("inconclusive", ["a", signature])


def test_simulated_is_never_compared_with_real():
    verdict = judge(run_of(), run_of([FAILED], runtime=replace(RUNTIME, simulated=True)))
    assert said(verdict) == ("inconclusive", ["simulated-and-real"])
    assert (verdict.simulated, verdict.kind) == (True, "mixed")


def test_source_is_compared_only_with_source():
    simulator = run_of(runtime=replace(RUNTIME, simulated=True))
    source = run_of(runtime=replace(RUNTIME, simulated=True, kind="source"))
    assert said(judge(simulator, source)) == ("inconclusive", ["different-kinds"])
    assert said(judge(source, run_of())) == ("inconclusive", ["simulated-and-real"])
    verdict = judge(source, source)
    assert (verdict.name, verdict.kind, verdict.simulated) == ("pass", "source", True)


@pytest.mark.parametrize(
    ("signature", "name"), [("timeout", "blocked"), ("no-gpu", "inconclusive")]
)
def test_a_candidate_that_does_not_import(signature, name):
    broken = run_of(runtime=None, tests={}, problems=[Problem("import-failed", "no", signature)])
    assert said(judge(run_of(), broken)) == (name, [signature])
    assert judge(broken, run_of()).name == judge(broken, broken).name == "inconclusive"


def test_never_a_pass_on_nothing():
    barren = run_of()
    barren.tests["m"] = Result("medusa", STATES["unsupported"])
    assert said(judge(barren, barren)) == ("inconclusive", ["nothing-passed"])
    troubled = run_of(problems=[Problem("collection-error", "a module is broken")])
    for run in (run_of(tests={}), run_of(runtime=None), run_of(complete=False), troubled):
        assert judge(run, run).name == "inconclusive"
        assert status_alone(run) is ExitStatus.INCONCLUSIVE


@pytest.mark.parametrize(
    ("attempts", "status"),
    [
        ([PASSED], ExitStatus.PASS),
        ([replace(FAILED, known_issue="k")], ExitStatus.PASS),
        (STATES["flaky"], ExitStatus.BLOCKED),
        (DOUBTS["out-of-memory"], ExitStatus.INCONCLUSIVE),
        (STATES["not-testable"], ExitStatus.PASS),
    ],
)
def test_one_run_alone(attempts, status):
    assert status_alone(run_of(attempts)) is status


NO_MEMORY = Attempt(Outcome.CRASHED, "out-of-memory")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([PASSED], [FAILED], ("blocked", "a", "")),
        ([PASSED], [FAILED] * 3, ("blocked", "a", "consistent")),
        ([PASSED], [FAILED, PASSED], ("blocked", "a", "intermittent")),
        ([PASSED], [NO_MEMORY] * 2, ("blocked", "out-of-memory", "consistent")),
        ([PASSED], [NO_MEMORY], ("inconclusive", "out-of-memory", "")),
        ([PASSED], [NO_MEMORY, PASSED], ("inconclusive", "out-of-memory", "intermittent")),
        ([NO_MEMORY] * 2, [NO_MEMORY] * 2, ("inconclusive", "out-of-memory", "consistent")),
        ([PASSED], [NO_MEMORY, FAILED], ("blocked", "a", "consistent")),
        ([PASSED], [FAILED, NO_MEMORY], ("blocked", "a", "consistent")),
        ([KNOWN], [KNOWN, NO_MEMORY], ("inconclusive", "out-of-memory", "consistent")),
    ],
)
def test_what_retries_show(old, new, expected):
    verdict = judge(run_of(old), run_of(new))
    (change,) = verdict.changes
    assert (verdict.name, change.signature, change.confirmation) == expected
