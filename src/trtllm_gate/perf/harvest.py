"""Adding the run record of one session to a target's samples."""

from trtllm_gate.perf.samples import EVERYTHING, Samples, Series
from trtllm_gate.record import Attempt, Outcome, Run

# What perf/meter.py records: the unit, and whether higher is better.
QUANTITIES = {
    "latency": ("ms", False),
    "first-token": ("ms", False),
    "throughput": ("tokens/s", True),
    "acceptance": ("tokens/step", True),
    "memory": ("MiB", False),
}
_LONGEST_REASON = 200


def add_session(samples: Samples, run: Run) -> None:
    if run.runtime:
        samples.gpu, samples.simulated = run.runtime.gpu, run.runtime.simulated
    samples.suite, samples.models = run.suite, samples.models | run.models
    if not run.tests:
        problem = run.problems[0].message if run.problems else "no workload was selected"
        give_up(samples, EVERYTHING, problem)
    for test, result in run.tests.items():
        workload = test.partition("::test_")[2].partition("[")[0]
        if (attempt := result.decisive) and attempt.outcome is Outcome.PASSED:
            _add_outputs(samples, workload, attempt)
        else:
            give_up(samples, workload, _reason(attempt))


def give_up(samples: Samples, name: str, reason: str) -> None:
    """Drop a metric or a workload for good, since the sessions that survived would flatter it."""
    samples.absent.setdefault(name, " ".join(reason.split())[:_LONGEST_REASON])
    samples.metrics = {m: each for m, each in samples.metrics.items() if not samples.lacks(m)}


def _add_outputs(samples: Samples, workload: str, attempt: Attempt) -> None:
    for quantity, kind in QUANTITIES.items():
        metric, values = f"{workload}.{quantity}", attempt.outputs.get(quantity)
        if isinstance(values, str):
            give_up(samples, metric, values)
        elif values and not samples.lacks(metric):
            samples.metrics.setdefault(metric, Series(*kind)).sessions.append(values)


def _reason(attempt: Attempt | None) -> str:
    if attempt is None:
        return "it has no result"
    if attempt.outcome is Outcome.UNSUPPORTED:
        return "the release does not support it"
    return ": ".join(filter(None, [attempt.outcome.value, attempt.signature, attempt.message]))
