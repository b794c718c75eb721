"""All the failures of one test. A known issue excuses only those that it describes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from trtllm_gate.plugin.failures import diagnose
from trtllm_gate.records.known_issues import KnownIssue, explaining
from trtllm_gate.records.run import Attempt, Failure, Outcome
from trtllm_gate.records.signatures import (
    CANNOT_START,
    EVENT_LOOP,
    NOT_STARTED,
    OTHER_LOOP_ERROR,
    Sightings,
)

_SAY_LITTLE = ("crash", "timeout", "failed")


@dataclass
class Findings:
    settled: list[Attempt] = field(default_factory=list)
    """Failures that the test went on from. Nothing that happens later renames them."""
    latest: Attempt = field(default_factory=lambda: Attempt(Outcome.PASSED))
    """What has happened since. If it is a failure, further ones are taken for its consequences."""
    log_start: int = 0
    """Where in the worker's log the settled failures end."""
    in_start: bool = False
    """The test's runtime did not start."""

    def add(
        self,
        test: str,
        failure: Attempt,
        seen: Sightings,
        issues: list[KnownIssue],
        read_log: Callable[[], str] = str,
    ) -> None:
        if self.in_start:
            issues, failure = _about_starts(issues), replace(failure, in_start=True)
            if failure.signature in _SAY_LITTLE:
                failure = replace(failure, signature=CANNOT_START)
        self.latest = diagnose(test, self.latest, failure, seen, issues)
        if self.latest.signature == EVENT_LOOP:
            self.latest = _by_the_loops_error(self.latest, issues, read_log())

    def settle(self, log_end: int) -> None:
        self.settled.append(self.latest)
        self.latest, self.log_start = Attempt(Outcome.PASSED), log_end

    def attempt(self) -> Attempt:
        """The first failure that no known issue explains, or else the first, with the others."""
        failures = [each for each in (*self.settled, self.latest) if each.outcome.failing]
        if not failures:
            return self.latest
        chosen = next((each for each in failures if not each.known_issue), failures[0])
        others = (each for each in failures if each is not chosen)
        also = [Failure(each.signature, each.message, each.known_issue) for each in others]
        return replace(chosen, outcome=failures[-1].outcome, also=also)


def _by_the_loops_error(failure: Attempt, issues: list[KnownIssue], log: str) -> Attempt:
    """Many bugs kill the loop. A known one excuses the death only if the log has its own error."""
    expected = [text for it in issues if it.id == failure.known_issue for text in it.loop_errors]
    if not expected or any(text in log for text in expected):
        return failure
    return replace(failure, signature=OTHER_LOOP_ERROR, known_issue="")


def _about_starts(issues: list[KnownIssue]) -> list[KnownIssue]:
    """A test whose runtime did not start never came to the bug that another issue describes."""
    return [issue for issue in issues if CANNOT_START in issue.signatures]


def not_started(test: str, first: Attempt, issues: list[KnownIssue]) -> Attempt:
    """For a test whose runtime was given up, after the failure `first` and another."""
    issue = explaining(_about_starts(issues), test, first.signature)
    return Attempt(Outcome.FAILED, NOT_STARTED, first.message, issue.id if issue else "")
