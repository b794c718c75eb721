"""Measuring targets in sessions, which are separate processes and take turns.

Two processes of one release differ more than two repeats in one process, so the unit of measurement
is a session: a new pytest process with one worker, which runs perf/.

1. A session warms each measurement up for 0.1 s, then repeats it for 0.3 s, and at least 3 times.
   Its best repeat is its one sample, since other work only ever slows a repeat.
2. Each side gets 5 sessions, and up to 10 while its median timing has a standard error above 2%.
   A session starts up to four runtimes, which is most of its cost.
3. A metric's ratio is that of the geometric means. Its interval is Welch's, on logarithms, widened
   by Bonferroni's rule so that all of a comparison's intervals hold together with 95% confidence.

A workload holds the GPU's lock, which keeps other runs from building or starting a runtime. It does
not stop runtimes that are already going, or other programs.
"""

import math
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from trtllm_gate.records.perf import (
    EVERYTHING,
    FILES,
    QUANTITIES,
    SESSIONS_DIR,
    Samples,
    Series,
    save_samples,
)
from trtllm_gate.records.run import Attempt, Outcome, Run
from trtllm_gate.runner.launch import run_pytest
from trtllm_gate.runner.pytest_process import QUIETLY
from trtllm_gate.storage.folders import reserve_files
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.util.console import warn
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.pytest_options import DEADLINE_OPTIONS, MODEL_OPTIONS, options_among
from trtllm_gate.util.redact import redact
from trtllm_gate.util.statistics import standard_error

# The options that say how to run anything. A selection of tests or workers does not apply here.
_PASSED_ON = ("--gate-cache", *MODEL_OPTIONS, *DEADLINE_OPTIONS)
_STEADY = 0.02  # the standard error of a typical timing at which more sessions are not worth it
_TIMINGS = ("ms", "tokens/s")
_LONGEST_REASON = 200


def measure(
    targets: Mapping[Path, str],
    pytest_args: Sequence[str] = (),
    *,
    fewest: int = 5,
    most: int = 10,
    workloads: Sequence[str] = (),
) -> None:
    """Measure each target into its run folder, in as many sessions as its noise calls for.

    When to stop depends on each side's spread and never on the difference, which would bias it.
    """
    occasion = uuid.uuid4().hex
    sides = {folder: Samples(target, occasion) for folder, target in targets.items()}
    for folder in sides:
        reserve_files(folder, FILES)
    for number in range(1, most + 1):
        # A B, B A, A B: a machine that is warming up then favours neither.
        for folder in list(sides)[:: 1 if number % 2 else -1]:
            chosen = workloads if number == 1 else _still_working(sides[folder])
            if number == 1 or chosen:
                _session(sides[folder], folder, number, _arguments(chosen, pytest_args))
        if number >= fewest and all(map(_steady, sides.values())):
            break


def _session(samples: Samples, folder: Path, number: int, arguments: list[str]) -> None:
    warn(f"measuring {samples.target}, session {number}")
    try:
        run = run_pytest(samples.target, folder / SESSIONS_DIR / str(number), arguments)
    except InputError as error:  # the suite has run by now, and its verdict is still wanted
        give_up(samples, EVERYTHING, redact(str(error)))
    else:
        add_session(samples, run)
    save_samples(samples, folder)


def _still_working(samples: Samples) -> list[str]:
    return sorted({metric.partition(".")[0] for metric in samples.metrics})


def _steady(samples: Samples) -> bool:
    timings = [series.best for series in samples.metrics.values() if series.unit in _TIMINGS]
    errors = [standard_error(values) if len(values) > 1 else math.inf for values in timings]
    return not errors or median(errors) <= _STEADY


def _arguments(workloads: Sequence[str], given: Sequence[str]) -> list[str]:
    selection = ["-k", " or ".join(f"test_{name}" for name in workloads)] if workloads else []
    return [
        str(suite_root() / "perf"),
        "--numprocesses=1",
        *QUIETLY,
        *selection,
        *options_among(given, _PASSED_ON),
    ]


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
    if attempt.not_testable:
        return "it is not testable on this target"
    if attempt.outcome is Outcome.UNSUPPORTED:
        return "the release does not support it"
    return ": ".join(filter(None, [attempt.outcome.value, attempt.signature, attempt.message]))
