"""The verdict's laws, as verdict/judge.py states them, over generated records and policies."""

from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st
from rig.records import NOT_TESTABLE, PASSED, RUNTIME, failed, lacks

from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import Attempt, Failure, Issue, Outcome, Problem, Result, Run
from trtllm_gate.verdict.judge import judge
from trtllm_gate.verdict.policy import Policy, Waiver

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
GRAVITY = {"pass": 0, "inconclusive": 1, "blocked": 2}

NEEDS = {
    "tests/whisper/test_a.py::test_a": ["executor"],
    "tests/medusa/test_a.py::test_a": ["medusa"],
    "tests/medusa/test_ngram.py::test_a": ["ngram"],
    "tests/sampling/test_a.py::test_a": ["llm-pytorch"],
    "tests/own/test_a.py::test_a": [],
}
RARE = "tests/sampling/test_a.py::test_a"  # the known issue is intermittent in this test
AREAS = ("whisper", "medusa", "sampling")
FEATURE = KnownIssue("k", "A feature", "", "", "report", ("a",), ("tests/whisper/*",))
BOTH = replace(RUNTIME, capabilities=RUNTIME.capabilities | {"ngram"})

# As in a real record, whether a failure is a known issue follows from its signature.
FAILURES = [
    Attempt(outcome, signature, known_issue="k" if signature.startswith("known") else "")
    for outcome in (Outcome.FAILED, Outcome.CRASHED, Outcome.HUNG)
    for signature in ("a", "b", "known-a", "known-b")
]
FAILURES += [failed("a", also=[Failure("b")]), failed("b", also=[Failure("known-a", "", "k")])]
DOUBTS = [
    *map(failed, ("out-of-memory", "disk-full", "no-stand-in", "stand-in-error")),
    Attempt(Outcome.SKIPPED),
]
failures, doubts = st.sampled_from(FAILURES), st.sampled_from(DOUBTS)
tests, sides = st.sampled_from(list(NEEDS)), st.sampled_from([0, 1])
histories = st.one_of(
    st.lists(st.just(PASSED) | failures, min_size=1, max_size=4),
    st.lists(st.just(PASSED) | failures | doubts, max_size=3),
    st.sampled_from([[PASSED], [lacks("medusa")], [lacks("")], [NOT_TESTABLE]]),
)
waivers = st.builds(
    Waiver,
    test=st.sampled_from(["*", "tests/whisper/*", "tests/medusa/*"]),
    signature=st.sampled_from(["a", "b", "known-a", "disk-full", "no-stand-in", "unsupported"]),
    reason=st.just("why"),
    expires=st.sampled_from([date.max, date.min]),
    issue=st.sampled_from(["", "", "", "k"]),
)


def some(*names):
    return st.lists(st.sampled_from(names), unique=True, max_size=2).map(tuple)


@st.composite
def policies(draw):
    areas = draw(some(*AREAS))
    return Policy(
        areas=areas,
        other_areas=tuple(area for area in AREAS if areas and area not in areas),
        require=draw(some("k", "medusa", "llm-pytorch")),
        known_issues={"k": FEATURE},
        accept=draw(some("medusa")),
        waivers=tuple(draw(st.lists(waivers, max_size=3))),
        strict=draw(st.booleans()),
    )


def record(attempts):
    """Tests that `attempts` does not name pass, so that a pass is common."""
    results = {
        test: Result(test.split("/")[1], attempts.get(test, [PASSED]), needs, setup="/".join(needs))
        for test, needs in NEEDS.items()
    }
    results |= {f"tests/{area}/test_z.py::test_z": Result(area, [PASSED], []) for area in AREAS}
    gone = {attempt.capability for each in attempts.values() for attempt in each} & {"medusa"}
    runtime = replace(BOTH, capabilities=BOTH.capabilities - gone)
    run = Run("1.0.0", "suite", True, runtime, results, inputs={"tests/own/test_a.py": "digest"})
    return replace(run, known_issues=[Issue("k", "", "", "report", [RARE], intermittent=True)])


@st.composite
def cases(draw):
    """A baseline, a candidate, a policy, and one test whose history is worth changing."""
    chosen = draw(st.lists(tests, min_size=1, max_size=2, unique=True))
    old = {test: draw(histories) for test in chosen}
    new = {test: draw(st.just(old[test]) | histories) for test in chosen}
    return record(old), record(new), draw(st.just(Policy()) | policies()), chosen[0]


def with_attempts(run, test, attempts):
    return replace(run, tests=run.tests | {test: replace(run.tests[test], attempts=attempts)})


def gravity(baseline, candidate, policy):
    return GRAVITY[judge(baseline, candidate, policy).name]


def signatures(attempts):
    return {part.signature for at in attempts for part in at.parts if part.outcome.failing}


def ran(result):
    return all(at.outcome is Outcome.PASSED or at.outcome.failing for at in result.attempts)


@seeded
@given(cases(), failures | doubts)
def test_one_more_failure_never_improves_the_verdict(case, failure):
    baseline, candidate, policy, test = case
    if (result := candidate.tests[test]).attempts and ran(result):
        worse = with_attempts(candidate, test, [*result.attempts, failure])
        assert gravity(baseline, worse, policy) >= gravity(baseline, candidate, policy)


def worsened(attempt, failure):
    if attempt.outcome is Outcome.PASSED:
        yield failure
    elif attempt in FAILURES:
        yield replace(attempt, outcome=Outcome.CRASHED)
        yield replace(attempt, signature="never-seen", known_issue="")
        yield replace(attempt, also=[*attempt.also, Failure("never-seen")])


@seeded
@given(cases(), failures)
def test_a_worse_outcome_or_a_new_signature_never_improves_the_verdict(case, failure):
    baseline, candidate, policy, test = case
    attempts, before = candidate.tests[test].attempts, gravity(baseline, candidate, policy)
    for at, attempt in enumerate(attempts):
        for worse in worsened(attempt, failure):
            changed = with_attempts(candidate, test, [*attempts[:at], worse, *attempts[at + 1 :]])
            assert gravity(baseline, changed, policy) >= before


@seeded
@given(cases(), sides, st.just([]) | st.lists(doubts, min_size=1, max_size=1) | st.none())
def test_a_lost_result_is_never_a_pass(case, side, attempts):
    *runs, policy, test = case
    runs[side] = with_attempts(runs[side], test, attempts)
    if attempts is None:
        del runs[side].tests[test]
    if not policy.ignores(test):
        assert judge(*runs, policy).name != "pass"


@seeded
@given(cases(), st.data())
def test_the_order_of_attempts_and_of_tests_does_not_matter(case, data):
    *runs, policy, test = case

    def shuffled(run):
        run = with_attempts(run, test, data.draw(st.permutations(run.tests[test].attempts)))
        return replace(run, tests=dict(reversed(run.tests.items())))

    assert judge(*map(shuffled, runs), policy).changes == judge(*runs, policy).changes


@seeded
@given(cases(), failures | doubts)
def test_a_blip_in_the_baseline_never_excuses_the_candidate(case, blip):
    """Unless the candidate has that very failure, and it is rare there too or listed as rare."""
    baseline, candidate, policy, test = case
    result = candidate.tests[test]
    shared = signatures([blip]) & signatures(result.attempts)
    if shared and (result.intermittent or test == RARE):
        blip = Attempt(blip.outcome, "timeout")
    steady, blipped = (with_attempts(baseline, test, it) for it in ([PASSED], [blip, PASSED]))
    assert gravity(blipped, candidate, policy) >= gravity(steady, candidate, policy)


SPOILERS = [
    {"target": "1.2.1"},
    {"target": "/wheels/tensorrt_llm-1.2.1-cp312-cp312-linux_x86_64.whl"},
    {"target": "source:1.0.0"},
    {"runtime": replace(BOTH, from_pythonpath=True)},
    {"runtime": replace(BOTH, simulated=True)},
    {"runtime": replace(BOTH, simulated=True, kind="source"), "target": "source:1.0.0"},
    {"runtime": replace(BOTH, gpu="H100")},
    {"runtime": None},
    {"complete": False},
    {"repeats": 9},
    {"problems": [Problem("nothing-collected", "own/ holds no test")]},
    {"suite": "another"},
    {"inputs": {"tests/own/test_a.py": "edited"}},
    {"inputs": {"tests/own/conftest.py": "on this side only"}},
    {"inputs": {"llm-options": "on this side only"}},
]


@settings(seeded, max_examples=40)
@given(cases(), sides)
def test_a_pass_needs_the_named_targets_all_the_results_and_one_judge(case, side):
    *runs, policy, _ = case
    for spoiler in SPOILERS:
        spoilt = list(runs)
        spoilt[side] = replace(runs[side], **spoiler)
        assert judge(*spoilt, policy).name != "pass", spoiler


@seeded
@given(cases())
def test_in_a_pass_nothing_got_worse(case):
    baseline, candidate, policy, _ = case
    if judge(baseline, candidate, policy).name != "pass":
        return
    current = [waiver for waiver in policy.waivers if waiver.expires == date.max]
    for test, result in candidate.tests.items():
        waived = {it.issue or it.signature for it in current if fnmatchcase(test, it.test)}
        before = baseline.tests[test].attempts
        for part in (part for attempt in result.attempts for part in attempt.parts):
            assert "stand-in" not in part.signature
            if not part.outcome.failing or result.area in policy.other_areas:
                continue
            assert part not in DOUBTS
            if not waived & {part.signature, part.known_issue}:
                lacked = all(at.outcome is Outcome.UNSUPPORTED for at in before)
                known = part.known_issue and (PASSED not in before or test == RARE)
                assert part.signature in signatures(before) or lacked or known
                assert part.known_issue or not policy.strict


@seeded
@given(cases(), sides, st.sampled_from(["no-stand-in", "stand-in-error"]))
def test_a_gap_in_the_stand_ins_is_neither_a_pass_nor_a_block(case, side, signature):
    *_, policy, test = case
    runs = [record({}), record({})]
    runs[side] = with_attempts(runs[side], test, [failed(signature, known_issue="k")] * 3)
    assert judge(*runs, policy).name == "inconclusive"


@seeded
@given(cases())
def test_a_run_is_never_worse_than_itself(case):
    _, run, policy, _ = case
    assert judge(run, run, replace(policy, require=())).name != "blocked"


@seeded
@given(cases(), sides)
def test_a_version_number_alone_changes_no_verdict(case, side):
    """Under another number, the same code has other known issues."""
    _, run, _, _ = case

    def unlisted(attempt):
        return Attempt.of([replace(part, known_issue="") for part in attempt.parts])

    tests = {t: replace(it, attempts=[*map(unlisted, it.attempts)]) for t, it in run.tests.items()}
    runtime = replace(run.runtime, version="1.4.0")
    runs = [run, run]
    runs[side] = replace(run, target="1.4.0", runtime=runtime, tests=tests, known_issues=[])
    assert judge(*runs).name == judge(run, run).name


RACE_TEST = "tests/executor/test_races.py::test_a"


@seeded
@given(tests, st.tuples(st.booleans(), st.booleans()), st.booleans(), st.integers(1, 2))
def test_a_wrong_value_that_stays_always_blocks(test, races, baseline_strays, stays_at):
    new = [failed(), PASSED, PASSED]
    new[stays_at] = failed()
    old = [failed(), PASSED] if baseline_strays and races[0] else [PASSED]
    runs = [record({test: old}), record({test: new})]
    for run, has_it in zip(runs, races, strict=True):
        run.tests[RACE_TEST] = Result("sampling", [failed("race") if has_it else PASSED])
    (change,) = (change for change in judge(*runs).changes if change.test == test)
    assert (change.signature, change.effect) == ("wrong-token", "blocked")
