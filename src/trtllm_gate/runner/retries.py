"""Running tests again: all of them for `--repeat`, and the failures alone on the GPU.

From the second round on, and in retries, the variable TRTLLM_GATE_ROUND holds the round's number.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trtllm_gate.records.races import possible_strays
from trtllm_gate.records.run import Attempt, Outcome, Result, Run, save_run
from trtllm_gate.records.signatures import MOST_STARTS, NOT_STARTED
from trtllm_gate.runner.pytest_process import JUNIT, PytestProcess
from trtllm_gate.util.console import say, warn
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import write_json

ROUNDS = 2
ROUNDS_FOR_LUCK = 10
MOST_TESTS = 20
MOST_SECONDS = 900.0

_OUT_OF_MEMORY = "out-of-memory"
_NOT_RUN = ("not-run", NOT_STARTED)
# A retry would only say the same, or take as long as a whole build is allowed.
_SETTLED = (
    *("api-mismatch", "input-rejected", "not-in-simulator", "no-stand-in"),
    *("build-timeout", "disk-full", "no-permission", "no-gpu"),
    *_NOT_RUN,
)
# These follow from the shapes of a test's inputs and not from timing, so one retry confirms them.
_OF_SHAPES = {"broadcast", "slice", "invalid-shape", "no-kernel"}


def repeat(
    run: Run, folder: Path, session: PytestProcess, arguments: Sequence[str], times: int
) -> None:
    """Run every test again until each has `times` attempts, in new processes each time."""
    run.repeats = times  # first, so that a run that is cut short is seen to lack attempts
    save_run(run, folder)
    for number in range(2, times + 1):
        say(f"Round {number} of {times}")
        place = folder / "work" / f"repeat-{number}"
        own = _following(folder), f"--junitxml={place / JUNIT}"
        again = session.in_round(number).run(place, [*arguments, *own])
        for test, attempt in again.decisive().items():
            _add_attempt(run, test, attempt, place.relative_to(folder))
        run.problems += [problem for problem in again.problems if problem not in run.problems]
        run.complete = again.complete
        save_run(run, folder)
        if not again.complete:
            return


def retry_failures(
    run: Run, folder: Path, session: PytestProcess, arguments: Sequence[str], known: bool = True
) -> None:
    """Add the retries to `run` and to its `folder`. `arguments` are those that it ran with.

    Every failure that may be a race's doing is retried, since it blocks until it has passed alone.
    Without `known`, known issues are left for `retry_known_issues`.
    """
    attempts = run.decisive()
    others = [test for test in worth_retrying(run) if known or not attempts[test].known_issue]
    rounds = _Rounds(run, folder, session, [*arguments, _following(folder)])
    rounds.retry("retry", [*possible_strays(run), *others])


def retry_known_issues(
    run: Run, folder: Path, session: PytestProcess, arguments: Sequence[str], baseline: Run
) -> None:
    """Only those that the baseline did not show. The others would cost starts, and tell nothing."""
    attempts = run.decisive()

    def is_new(test: str) -> bool:
        old, issue = baseline.tests.get(test), attempts[test].known_issue
        return bool(issue) and not (old and any(at.known_issue == issue for at in old.attempts))

    rounds = _Rounds(run, folder, session, [*arguments, _following(folder)])
    rounds.retry("known", list(filter(is_new, worth_retrying(run))))


def repeat_passes(
    run: Run, folder: Path, session: PytestProcess, arguments: Sequence[str], tests: list[str]
) -> None:
    """Run tests that may have passed by luck again, each until it fails."""

    def still_passing() -> list[str]:
        return [test for test in tests if not run.tests[test].intermittent]

    text = "Repeating {} test(s) on the baseline, which may have passed them by luck"
    _Rounds(run, folder, session, arguments).run("again", ROUNDS_FOR_LUCK, still_passing, text)


@dataclass(frozen=True)
class _Rounds:
    """Some of a run's tests, again and again, each time in a new process with one worker."""

    record: Run
    folder: Path
    session: PytestProcess
    arguments: Sequence[str]

    def retry(self, name: str, tests: list[str]) -> None:
        def still_failing() -> list[str]:
            return [test for test in tests if not _is_settled(self.record.tests[test])]

        self.run(name, ROUNDS, still_failing, "Retrying {} failed test(s), with one worker")

    def run(self, name: str, most: int, chosen: Callable[[], list[str]], text: str) -> None:
        deadline = time.monotonic() + MOST_SECONDS
        for number in range(1, most + 1):
            if not (tests := chosen()) or (left := deadline - time.monotonic()) <= 0:
                return
            say(text.format(len(tests)))
            place = self.folder / "work" / f"{name}-{number}"
            process = self.session.in_round(self.record.repeats + number)
            try:
                again = process.run(place, [*self.arguments, *_only(tests, place)], left)
            except InputError as error:
                warn(f"warning: nothing was repeated: {error}")
                return
            for test, attempt in again.decisive().items():
                judged = attempt.outcome is Outcome.PASSED or attempt.outcome.failing
                if judged and attempt.signature not in _NOT_RUN:
                    _add_attempt(self.record, test, attempt, place.relative_to(self.folder))
            save_run(self.record, self.folder)


def worth_retrying(run: Run) -> list[str]:
    """The other failures to repeat, in order, so that a limit cuts off those that would tell least.

    Out of memory comes first, as it may be the other workers' doing. Then each cause in each test
    function has a turn before any has a second, and the quick go before the slow.
    """
    strays = set(possible_strays(run))
    others = ((test, at) for test, at in run.decisive().items() if test not in strays)
    failures = [(test, at) for test, at in others if _could_tell_more(at, run)]
    turns: Counter[tuple[str, str]] = Counter()
    ranks = {}
    for test, attempt in sorted(failures, key=lambda failure: failure[1].seconds):
        cause = test.partition("[")[0], attempt.signature
        turns[cause] += 1
        ranks[test] = (attempt.signature != _OUT_OF_MEMORY, turns[cause])
    return sorted(ranks, key=ranks.__getitem__)[:MOST_TESTS]


def _is_settled(result: Result) -> bool:
    signatures = {attempt.signature for attempt in result.attempts}
    is_confirmed = len(result.attempts) > 1 and len(signatures) == 1 and signatures <= _OF_SHAPES
    return result.intermittent or is_confirmed


def _could_tell_more(attempt: Attempt, run: Run) -> bool:
    if not attempt.outcome.failing or attempt.signature in _SETTLED:
        return False
    if attempt.in_start and _failed_starts(run, attempt.configuration) >= MOST_STARTS:
        return False
    if run.repeats > 1:  # retrying only the failures would skew the rates that were measured
        return attempt.signature == _OUT_OF_MEMORY
    if attempt.known_issue:
        return any(it.intermittent and it.id == attempt.known_issue for it in run.known_issues)
    return True


def _failed_starts(run: Run, configuration: str) -> int:
    return sum(at.in_start for at in run.decisive().values() if at.configuration == configuration)


def _only(tests: list[str], place: Path) -> list[str]:
    listing = place.with_suffix(".json")
    listing.parent.mkdir(exist_ok=True)
    write_json(listing, tests)
    alone = ("--numprocesses=1", "--maxfail=0")
    return [*alone, f"--gate-only={listing}", f"--junitxml={place / JUNIT}"]


def _following(folder: Path) -> str:
    """The option with which a round takes over the first one's probe and its failed starts."""
    return f"--gate-first-round={folder}"


def _add_attempt(run: Run, test: str, attempt: Attempt, place: Path) -> None:
    """`place` is the run folder in which it was made, within the run's own."""
    if test in run.tests:
        attempts = run.tests[test].attempts
        log = str(place / attempt.log) if attempt.log else ""
        attempts.append(replace(attempt, log=log, configuration=attempts[0].configuration))
