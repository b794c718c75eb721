"""Stray wrong values, on a release that has a race.

When other work keeps the GPU busy, a race in the release spoils a few outputs of any test. One test
provokes that on purpose. If it fails, then a wrong value that goes away when its test is retried
alone on the GPU belongs to the race, and is no bug of that test's feature.
"""

from dataclasses import replace

from trtllm_gate.records.run import Attempt, Outcome, Result, Run

RACE = "race"
"""The signature of the test that provokes the race, and of the strays that belong to it."""

# Besides those that begin with "wrong-", these are what a wrong token can be taken for.
_WRONG_VALUES = ("seed", "stop", "stop-text", "finish-reason", "output-length", "option-ignored")


def race_in(run: Run) -> Attempt | None:
    """A failure of the test that provokes the race."""
    attempts = (at for result in run.tests.values() for at in result.attempts)
    races = (part for attempt in attempts for part in attempt.parts if part.signature == RACE)
    return max(races, key=lambda race: race.known_issue, default=None)


def possible_strays(run: Run) -> list[str]:
    """The tests whose failures only a retry alone on the GPU can tell from the race's."""
    if race_in(run) is None:
        return []
    return [test for test, result in run.tests.items() if _has_wrong_values(result.attempts)]


def with_strays_named(run: Run) -> Run:
    """The run, with the race's signature and known issue on every stray."""
    if (race := race_in(run)) is None:
        return run
    tests = {test: _named(result, race, run.repeats) for test, result in run.tests.items()}
    return replace(run, tests=tests)


def _named(result: Result, race: Attempt, repeats: int) -> Result:
    in_company, alone = result.attempts[:repeats], result.attempts[repeats:]
    if not (alone and _has_wrong_values(in_company) and all(map(_went_as_expected, alone))):
        return result
    named = [Attempt.of([_as_race(part, race) for part in at.parts]) for at in in_company]
    return replace(result, attempts=[*named, *alone])


def _as_race(part: Attempt, race: Attempt) -> Attempt:
    if not _is_wrong_value(part):
        return part
    message = f"[{part.signature}] went away alone on the GPU: {part.message}"
    return replace(part, signature=RACE, known_issue=race.known_issue, message=message)


def _went_as_expected(attempt: Attempt) -> bool:
    return all(part.outcome is Outcome.PASSED or part.known_issue for part in attempt.parts)


def _has_wrong_values(attempts: list[Attempt]) -> bool:
    return any(_is_wrong_value(part) for attempt in attempts for part in attempt.parts)


def _is_wrong_value(part: Attempt) -> bool:
    """The race is in the PyTorch backend, so it explains nothing that an engine returned."""
    wrong = part.signature.startswith("wrong-") or part.signature in _WRONG_VALUES
    on_pytorch = part.details.get("backend", "pytorch") == "pytorch"
    return wrong and on_pytorch and part.outcome is Outcome.FAILED and not part.known_issue
