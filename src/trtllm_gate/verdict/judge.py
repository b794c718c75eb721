"""The verdict: a pure function of two run records and a policy.

These laws hold, and selftests/verdict/test_laws.py tests them on generated records and policies:

1. Making the candidate worse never improves the verdict, whether by one more failure, a worse
   outcome or a new signature. Only a failure of the race test can: it explains the strays.
2. A lost result is never a pass, in any area that counts. A result is lost too if the baseline ran
   the test and the candidate's machine could not.
3. The order of tests does not matter. Nor does that of attempts, except that only a retry can show
   a wrong value to be a stray.
4. A rare failure of the baseline excuses only the very same failure of the candidate, and only if
   that is rare too, or is listed as intermittent.
5. In a pass, nothing got worse: each failure is waived, or the baseline has it too, or lacks the
   feature, or fails the test in another way while this one is known. With `strict`, each failure
   is also known or waived.
6. A pass means that the named targets were the ones imported, that all that was asked for ran, and
   that the same code judged both sides.
7. A gap in the stand-ins is neither a pass nor a block. No policy excuses one.
8. A run is never worse than itself, and a release's version number alone changes no verdict.
9. A wrong value that stays in a retry blocks if the baseline passed, whoever has the race.
"""

from dataclasses import dataclass, field, replace

from trtllm_gate.records.races import with_strays_named
from trtllm_gate.records.run import OWN_TESTS, REAL, Attempt, Outcome, Problem, Result, Run
from trtllm_gate.records.signatures import INPUT_REJECTED
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict import soundness
from trtllm_gate.verdict.attempts import INCONCLUSIVE_SIGNATURES, doubts, ever_passed, failures
from trtllm_gate.verdict.changes import WHOLE_RUN, Change, Effect, Kind, unknown
from trtllm_gate.verdict.drift import Drift, find_drift
from trtllm_gate.verdict.enforcement import excused, relied_on, unmet
from trtllm_gate.verdict.migrations import Migration, gather
from trtllm_gate.verdict.policy import Policy, is_waivable
from trtllm_gate.verdict.services import service_changes
from trtllm_gate.verdict.speed import Speed, speed_changes
from trtllm_gate.verdict.stale import stale
from trtllm_gate.verdict.starts import with_starts_named
from trtllm_gate.verdict.switches import with_the_same_switches
from trtllm_gate.verdict.table import Table

MIXED = "mixed"
"""The kind of a verdict on runs of two kinds, which are never compared."""


@dataclass(frozen=True)
class Verdict:
    changes: list[Change]
    kind: str
    migrations: list[Migration] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    outputs_compared: int = 0
    stale: list[str] = field(default_factory=list)

    @property
    def simulated(self) -> bool:
        return self.kind != REAL

    @property
    def status(self) -> ExitStatus:
        effects = {change.effect for change in self.changes}
        if Effect.BLOCKED in effects:
            return ExitStatus.BLOCKED
        return ExitStatus.INCONCLUSIVE if Effect.INCONCLUSIVE in effects else ExitStatus.PASS

    @property
    def name(self) -> str:
        return self.status.name.lower()

    @property
    def condensed(self) -> list[Change]:
        """The changes, with each lost capability once in place of its tests."""
        lost = {test: migration for migration in self.migrations for test in migration.tests}
        changes = []
        for change in self.changes:
            migration = lost.get(change.test) if change.kind is Kind.LOST else None
            if migration is None:
                changes.append(change)
            elif change.test == migration.tests[0]:
                changes.append(replace(change, test=migration.change.test))
        return changes


def judge(
    baseline: Run, candidate: Run, policy: Policy | None = None, speed: Speed | None = None
) -> Verdict:
    if baseline.kind != candidate.kind:
        return Verdict([_different_kinds(baseline, candidate)], MIXED)
    if baseline.runtime and candidate.runtime:
        candidate = as_judged(_with_rejected_modules(baseline, candidate))
        baseline, candidate = with_the_same_switches(as_judged(baseline), candidate)
        return _compare_runs(baseline, candidate, policy or Policy(), speed)
    if baseline.runtime and (failure := _import_failure(candidate)):
        change = Change(
            WHOLE_RUN, Kind.REGRESSION, failure.signature, Effect.BLOCKED, failure.message
        )
        return Verdict([change], candidate.kind)
    return Verdict(_problems(baseline, candidate), candidate.kind)


def as_judged(run: Run) -> Run:
    """The run, with one name for all the failures that come of a failed start or of the race."""
    return with_strays_named(with_starts_named(run))


def status_alone(run: Run) -> ExitStatus:
    """The exit status of one run that is compared with nothing."""
    run = as_judged(run)
    if any(soundness.wrong_target(run, "run")):
        return ExitStatus.INCONCLUSIVE
    failed = [attempt for result in run.tests.values() for attempt in failures(result)]
    if _import_failure(run) or any(not attempt.known_issue for attempt in failed):
        return ExitStatus.BLOCKED
    if doubts_alone(run) or not soundness.tested_something(run):
        return ExitStatus.INCONCLUSIVE
    return ExitStatus.PASS


def doubts_alone(run: Run) -> list[Change]:
    found = [*soundness.wrong_target(run, "run"), *soundness.run_problems(run, "run")]
    found += soundness.untested_services(run, run.services)
    for test, result in run.tests.items():
        found += doubts(test, result, repeats=run.repeats)[:1]
    return found


def _different_kinds(baseline: Run, candidate: Run) -> Change:
    kinds = baseline.kind, candidate.kind
    signature = "simulated-and-real" if REAL in kinds else "different-kinds"
    return unknown(WHOLE_RUN, signature, "a {} run is never compared with a {} run".format(*kinds))


def _import_failure(run: Run) -> Problem | None:
    failed = (problem for problem in run.problems if problem.kind == "import-failed")
    return next((p for p in failed if p.signature not in INCONCLUSIVE_SIGNATURES), None)


def _with_rejected_modules(baseline: Run, candidate: Run) -> Run:
    """A module of the user's that imports a name which is gone fails each of its tests."""
    tests, problems = dict(candidate.tests), []
    for problem in candidate.problems:
        module = problem.message.partition(" was not collected")[0]
        inside = [test for test in baseline.tests if test.startswith(f"{module}::")]
        if problem.signature == INPUT_REJECTED and inside:
            failure = Attempt(Outcome.FAILED, INPUT_REJECTED, problem.message)
            for test in inside:
                tests.setdefault(test, Result(baseline.tests[test].area, [failure]))
        else:
            problems.append(problem)
    return replace(candidate, tests=tests, problems=problems)


def _compare_runs(baseline: Run, candidate: Run, policy: Policy, speed: Speed | None) -> Verdict:
    tests = sorted(baseline.tests.keys() | candidate.tests.keys())
    table = Table(baseline, candidate, policy.strict)
    of_tests = [change for test in tests for change in table.compare(test)]
    of_tests += service_changes(baseline, candidate)
    others = list(soundness.areas_without_a_pass(baseline, candidate))
    others += soundness.untested_services(candidate, [*policy.services, *candidate.services])
    if speed:
        others += speed_changes(speed, policy)
    migrations = gather(of_tests, candidate, policy)

    changes = _gravest_of_each_test(of_tests, migrations, candidate, policy)
    changes += [excused(change, candidate, policy) for change in others]
    mismatches = list(soundness.mismatches(baseline, candidate))
    problems = _problems(baseline, candidate)
    in_doubt = [*mismatches, *(it for it in problems if it.signature == "wrong-runtime")]
    changes = [*mismatches, *(_unless_in_doubt(change, in_doubt) for change in changes), *problems]
    wrong = list(soundness.wrong_target(candidate, "candidate"))
    changes += [_unless_in_doubt(change, wrong) for change in unmet(candidate, policy)]
    if all(change.effect is Effect.SHOWN for change in changes):
        changes += _nothing_tested(baseline, candidate)
    changes.sort(key=lambda change: change.rank)

    compared, drift = (0, []) if mismatches else find_drift(baseline, candidate)
    found = [*of_tests, *others, *(migration.change for migration in migrations)]
    unused = stale(policy, found, candidate)
    return Verdict(changes, candidate.kind, migrations, drift, compared, unused)


def _gravest_of_each_test(
    changes: list[Change], migrations: list[Migration], candidate: Run, policy: Policy
) -> list[Change]:
    """The policy comes first, so that what it excuses never hides what it does not."""
    lost = {test: migration.change for migration in migrations for test in migration.tests}
    by_test: dict[str, list[Change]] = {test: [] for test in lost}  # in the migrations' order
    successors = {test for it in migrations if not it.change.excuse for test in it.successors}
    for change in changes:
        if change.kind is Kind.LOST and change.test in lost:
            judged = replace(lost[change.test], test=change.test)
        else:
            judged = excused(relied_on(change, candidate, policy, successors), candidate, policy)
        by_test.setdefault(change.test, []).append(judged)
    return [_gravest(each) for each in by_test.values()]


def _gravest(changes: list[Change]) -> Change:
    """The gravest change of one test. Its `also` has one change for each other failure."""
    gravest, *others = sorted(changes, key=lambda c: (c.rank, c.signature, c.message))
    also = {gravest.signature: gravest}
    for change in others:
        if is_waivable(change) or change.kind is Kind.OTHER_ERROR:
            also.setdefault(change.signature, change)
    return replace(gravest, also=tuple(also.values())[1:]) if others else gravest


def _unless_in_doubt(change: Change, mismatches: list[Change]) -> Change:
    """When more than the release differs, a change cannot be blamed on the release."""
    signatures = {mismatch.signature for mismatch in mismatches}
    if not change.test.startswith(OWN_TESTS):
        signatures.discard(soundness.DIFFERENT_OWN_TESTS)
    if signatures and change.effect is Effect.BLOCKED:
        also = tuple(_unless_in_doubt(each, mismatches) for each in change.also)
        return replace(change, effect=Effect.INCONCLUSIVE, also=also)
    return change


def _problems(baseline: Run, candidate: Run) -> list[Change]:
    sides = (baseline, "baseline"), (candidate, "candidate")
    return [change for run, side in sides for change in soundness.run_problems(run, side)]


def _nothing_tested(baseline: Run, candidate: Run) -> list[Change]:
    """The last guard of a pass, when all that happened is excused or could not be tested."""
    if not soundness.tested_something(candidate):
        return [unknown(WHOLE_RUN, "nothing-tested", "the candidate could run none of the tests")]
    if not any(map(ever_passed, [*baseline.tests.values(), *candidate.tests.values()])):
        return [unknown(WHOLE_RUN, "nothing-passed", "neither side passed a test")]
    return []
