"""A runtime that cannot start, as one failure of all the tests of its setup.

Only the first tests of such a setup get the error's own signature, and chance decides which those
are. Two runs can be compared only when all of them have the same one.
"""

from dataclasses import replace

from trtllm_gate.records.run import Attempt, Result, Run
from trtllm_gate.records.signatures import CANNOT_START, INPUT_REJECTED, NOT_STARTED
from trtllm_gate.verdict.attempts import INCONCLUSIVE_SIGNATURES


def failed_start(result: Result | None) -> Attempt | None:
    attempts = result.attempts if result else []
    return next((attempt for attempt in attempts if _did_not_start(attempt)), None)


def with_starts_named(run: Run) -> Run:
    """The run, with one signature and one error for each setup that did not start."""
    tried: dict[str, list[Attempt]] = {}
    for test, result in run.tests.items():
        if starts := list(filter(_did_not_start, result.attempts)):
            tried.setdefault(result.setup_name or test, []).extend(starts)
    tests = dict(run.tests)
    for test, result in run.tests.items():
        if starts := tried.get(result.setup_name or test, []):
            first = min(starts, key=lambda at: (at.signature == NOT_STARTED, at.message))
            tests[test] = replace(result, attempts=[_named(at, first) for at in result.attempts])
    return replace(run, tests=tests)


def _did_not_start(attempt: Attempt) -> bool:
    return attempt.in_start or attempt.signature in (CANNOT_START, NOT_STARTED)


def _named(attempt: Attempt, first: Attempt) -> Attempt:
    """A signature that says whose fault it is, such as `out-of-memory`, is kept."""
    if not _did_not_start(attempt):
        return attempt
    says_whose = first.signature in (*INCONCLUSIVE_SIGNATURES, INPUT_REJECTED)
    signature = first.signature if says_whose else CANNOT_START
    named = replace(attempt, outcome=first.outcome, signature=signature, in_start=True)
    return replace(named, message=first.message, log=first.log)
