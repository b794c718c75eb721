"""Repeating a run's failures alone on the GPU, to tell the consistent from the intermittent."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trtllm_gate.records.run import Outcome, Result, Run, save_run
from trtllm_gate.runner.pytest_process import JUNIT, QUIETLY, PytestProcess
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import write_json

ROUNDS = 2
MOST_TESTS = 20
MOST_SECONDS = 900.0

# A retry would only say the same, or take as long as a whole build is allowed.
_SETTLED = ("api-mismatch", "build-timeout", "disk-full", "no-gpu", "not-run")
_ALONE = ("--numprocesses=1", "--maxfail=0", *QUIETLY)


def confirm(run: Run, folder: Path, session: PytestProcess, arguments: Sequence[str]) -> None:
    """Add the retries to `run` and to its `folder`. `arguments` are those that it ran with."""
    deadline, tests = time.monotonic() + MOST_SECONDS, worth_retrying(run)
    for number in range(1, ROUNDS + 1):
        tests = [test for test in tests if not run.tests[test].intermittent]
        if not tests or (left := deadline - time.monotonic()) <= 0:
            return
        print(f"trtllm-gate: repeating {len(tests)} failed test(s), alone on the GPU")
        place = folder / "work" / f"retry-{number}"
        try:
            retry = session.run(place, [*arguments, *_only(tests, place)], left)
        except InputError as error:
            print(f"trtllm-gate: warning: nothing was repeated: {error}", file=sys.stderr)
            return
        _adopt(run, retry, place.relative_to(folder))
        save_run(run, folder)


def worth_retrying(run: Run) -> list[str]:
    """The failures to repeat, in order, so that a limit cuts off those that would tell least.

    Out of memory comes first, as it may be the other workers' doing. Then each cause in each test
    function has a turn before any has a second, and the quick go before the slow.
    """
    failures = [(t, result.attempts[0]) for t, result in run.tests.items() if _is_open(result)]
    turns: Counter[tuple[str, str]] = Counter()
    ranks = {}
    for test, attempt in sorted(failures, key=lambda failure: failure[1].seconds):
        turns[kind := (test.partition("[")[0], attempt.signature)] += 1
        ranks[test] = (attempt.signature != "out-of-memory", turns[kind])
    return sorted(ranks, key=ranks.__getitem__)[:MOST_TESTS]


def _is_open(result: Result) -> bool:
    attempt = result.decisive
    if attempt is None or attempt.known_issue:
        return False
    return attempt.outcome.failing and attempt.signature not in _SETTLED


def _only(tests: list[str], place: Path) -> list[str]:
    listing = place.with_suffix(".json")
    write_json(listing, tests)
    return [*_ALONE, f"--gate-only={listing}", f"--junitxml={place / JUNIT}"]


def _adopt(run: Run, retry: Run, place: Path) -> None:
    for test, attempt in retry.decisive().items():
        judged = attempt.outcome is Outcome.PASSED or attempt.outcome.failing
        if judged and attempt.signature != "not-run":
            attempts, log = run.tests[test].attempts, attempt.log and str(place / attempt.log)
            attempts.append(replace(attempt, log=log, configuration=attempts[0].configuration))
