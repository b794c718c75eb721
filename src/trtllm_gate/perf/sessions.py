"""Measuring targets in sessions, which are separate processes and take turns."""

import math
import sys
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from trtllm_gate.arguments import DEADLINE_OPTIONS, MODEL_OPTIONS, options_among
from trtllm_gate.errors import InputError
from trtllm_gate.folders import claim
from trtllm_gate.gate.launch import run_pytest
from trtllm_gate.gate.session import QUIETLY
from trtllm_gate.perf.harvest import add_session, give_up
from trtllm_gate.perf.intervals import standard_error
from trtllm_gate.perf.samples import EVERYTHING, FILES, SESSIONS_DIR, Samples, save_samples
from trtllm_gate.redact import redact
from trtllm_gate.suite_files import suite_root

# The options that say how to run anything. A selection of tests or workers does not apply here.
_PASSED_ON = ("--gate-cache", *MODEL_OPTIONS, *DEADLINE_OPTIONS)
_STEADY = 0.02  # the standard error of a typical timing at which more sessions are not worth it
_TIMINGS = ("ms", "tokens/s")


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
        claim(folder, FILES)
    for number in range(1, most + 1):
        # A B, B A, A B: a machine that is warming up then favours neither.
        for folder in list(sides)[:: 1 if number % 2 else -1]:
            chosen = workloads if number == 1 else _still_working(sides[folder])
            if number == 1 or chosen:
                _session(sides[folder], folder, number, _arguments(chosen, pytest_args))
        if number >= fewest and all(map(_steady, sides.values())):
            break


def _session(samples: Samples, folder: Path, number: int, arguments: list[str]) -> None:
    print(f"trtllm-gate: measuring {samples.target}, session {number}", file=sys.stderr, flush=True)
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
