"""The verdict: a pure function of two run records and a policy."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from trtllm_gate.records.run import Outcome, Problem, Run, Runtime, is_simulator
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.changes import (
    INCONCLUSIVE_SIGNATURES,
    WHOLE_RUN,
    Change,
    Effect,
    Kind,
    compare,
    counted_attempt,
    unknown,
    why_unusable,
)
from trtllm_gate.verdict.drift import Drift, find_drift
from trtllm_gate.verdict.enforcement import excused, stale, unmet
from trtllm_gate.verdict.migrations import Migration, gather
from trtllm_gate.verdict.policy import Policy
from trtllm_gate.verdict.speed import Speed, speed_changes

_RANK = {member: rank for rank, member in enumerate((*Effect, *Kind))}


@dataclass(frozen=True)
class Verdict:
    changes: list[Change]
    simulated: bool
    migrations: list[Migration] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    outputs_compared: int = 0
    stale: list[str] = field(default_factory=list)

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
        places = {test: "" for each in self.migrations for test in each.tests}
        places |= {each.tests[0]: each.change.test for each in self.migrations}
        placed = ((change, places.get(change.test, change.test)) for change in self.changes)
        return [c if at == c.test else replace(c, test=at) for c, at in placed if at]


def judge(
    baseline: Run, candidate: Run, policy: Policy | None = None, speed: Speed | None = None
) -> Verdict:
    simulated = {_is_simulated(baseline), _is_simulated(candidate)}
    if len(simulated) > 1:
        message = "a simulated run is never compared with a real one"
        changes = [unknown(WHOLE_RUN, "simulated-and-real", message)]
    elif baseline.runtime and candidate.runtime:
        return _compare_runs(baseline, candidate, policy or Policy(), speed)
    elif baseline.runtime and (failure := _import_failure(candidate)):
        signature, message = failure.signature, failure.message
        changes = [Change(WHOLE_RUN, Kind.REGRESSION, signature, Effect.BLOCKED, message)]
    else:
        changes = [*_run_problems(baseline, "baseline"), *_run_problems(candidate, "candidate")]
    return Verdict(changes, simulated=any(simulated))


def status_alone(run: Run) -> ExitStatus:
    """The exit status of one run that is compared with nothing."""
    doubts = {test for test, result in run.tests.items() if why_unusable(test, result, "run")}
    attempts = [
        a for test, r in run.tests.items() if test not in doubts and (a := counted_attempt(r))
    ]
    if _import_failure(run) or any(a.outcome.failing and not a.known_issue for a in attempts):
        return ExitStatus.BLOCKED
    tested = any(a.outcome is Outcome.PASSED or a.known_issue for a in attempts)
    sound = tested and not doubts and not list(_run_problems(run, "run"))
    return ExitStatus.PASS if sound else ExitStatus.INCONCLUSIVE


def _is_simulated(run: Run) -> bool:
    """Only a run that imported nothing is taken at its target's word."""
    return run.runtime.simulated if run.runtime else is_simulator(run.target)


def _import_failure(run: Run) -> Problem | None:
    failures = (p for p in run.problems if p.kind == "import-failed")
    return next((p for p in failures if p.signature not in INCONCLUSIVE_SIGNATURES), None)


def _compare_runs(baseline: Run, candidate: Run, policy: Policy, speed: Speed | None) -> Verdict:
    found = [*_test_changes(baseline, candidate), *_barren_areas(baseline, candidate)]
    found += speed_changes(speed, policy) if speed else ()
    migrations = gather(found, candidate, policy)
    gathered = {test for migration in migrations for test in migration.tests}
    changes = [excused(change, policy) for change in found if change.test not in gathered]
    changes += [replace(each.change, test=test) for each in migrations for test in each.tests]
    if mismatches := list(_mismatches(baseline, candidate)):
        changes = [*mismatches, *map(_without_blame, changes)]
    changes += [*_run_problems(baseline, "baseline"), *_run_problems(candidate, "candidate")]
    changes += unmet(candidate, policy)
    changes.sort(key=lambda change: (_RANK[change.effect], _RANK[change.kind]))
    compared, drift = (0, []) if mismatches else find_drift(baseline, candidate)
    unused = list(stale(policy, [*found, *(m.change for m in migrations)], candidate))
    return Verdict(changes, _is_simulated(candidate), migrations, drift, compared, unused)


def _test_changes(baseline: Run, candidate: Run) -> Iterator[Change]:
    for test in sorted(baseline.tests.keys() | candidate.tests.keys()):
        if change := compare(test, baseline.tests.get(test), candidate.tests.get(test)):
            yield change


def _without_blame(change: Change) -> Change:
    """When more than the release differs, no change can be pinned on the release."""
    blocks = change.effect is Effect.BLOCKED
    return replace(change, effect=Effect.INCONCLUSIVE) if blocks else change


def _mismatches(baseline: Run, candidate: Run) -> Iterator[Change]:
    pairs = [
        ("different-gpus", "GPU models", _gpu(baseline.runtime), _gpu(candidate.runtime)),
        ("different-suites", "suites", baseline.suite, candidate.suite),
        *(
            ("different-weights", _contents(name), digest, candidate.models.get(name, digest))
            for name, digest in baseline.models.items()
        ),
    ]
    for signature, what, old, new in pairs:
        if old != new:
            yield unknown(WHOLE_RUN, signature, f"the {what} differ: {old} and {new}")


def _contents(name: str) -> str:
    return f"contents of {name}" if name.startswith("audio/") else f"weights of {name}"


def _gpu(runtime: Runtime | None) -> str:
    return runtime.gpu if runtime else ""


def _run_problems(run: Run, side: str) -> Iterator[Change]:
    for problem in run.problems:
        signature = problem.signature or problem.kind
        yield unknown(WHOLE_RUN, signature, f"in the {side}: {problem.message}")
    if not run.complete:
        yield unknown(WHOLE_RUN, "incomplete", f"the {side} did not run to its end")
    elif not run.problems and not (run.runtime and run.tests):
        yield unknown(WHOLE_RUN, "nothing-tested", f"the {side} selected no test")


def _barren_areas(*runs: Run) -> Iterator[Change]:
    results = [result for run in runs for result in run.tests.values()]
    passing = {
        r.area for r in results if (at := counted_attempt(r)) and at.outcome is Outcome.PASSED
    }
    for area in sorted({result.area for result in results} - passing):
        yield unknown(f"tests/{area}", "nothing-passed", "neither side passed a test in this area")
