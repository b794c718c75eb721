"""A check judges real cases, and then planted mistakes to show that it can fail."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from trtllm_gate.util.errors import ExitStatus

Case = TypeVar("Case")
SHOWN_PLACES = 3


@dataclass(frozen=True)
class Problem:
    place: str
    message: str
    certain: bool = True  # or else the source does not tell


@dataclass(frozen=True)
class Result:
    title: str
    cases: int
    problems: list[Problem]
    planted: int = 0
    missed: list[str] = field(default_factory=list)

    @property
    def status(self) -> ExitStatus:
        if self.missed or any(problem.certain for problem in self.problems):
            return ExitStatus.BLOCKED
        return ExitStatus.INCONCLUSIVE if self.problems or not self.cases else ExitStatus.PASS

    def lines(self) -> list[str]:
        word = {ExitStatus.PASS: "ok", ExitStatus.BLOCKED: "WRONG"}.get(self.status, "UNKNOWN")
        caught = f"; caught {self.planted - len(self.missed)} of {self.planted} planted mistakes"
        head = f"{word:8}{self.title}: {self.cases} checked{caught if self.planted else ''}"
        missed = [f"the check missed a planted mistake: {it}" for it in self.missed]
        return [head, *(f"{'':10}{line}" for line in [*_grouped(self.problems), *missed])]


def check(
    title: str,
    judge: Callable[[Case], Iterable[Problem]],
    cases: Sequence[Case],
    planted: Sequence[tuple[Case, str]],
) -> Result:
    """Each planted mistake comes with words that the complaint about it must contain."""
    problems = [problem for case in cases for problem in judge(case)]
    said = ((words, [it.message for it in judge(case) if it.certain]) for case, words in planted)
    missed = [
        f"expected {words!r}, got {messages}"
        for words, messages in said
        if not any(words in message for message in messages)
    ]
    return Result(title, len(cases), problems, len(planted), missed)


def worst(results: Iterable[Result]) -> ExitStatus:
    statuses = {result.status for result in results}
    ranked = (ExitStatus.BLOCKED, ExitStatus.INCONCLUSIVE, ExitStatus.PASS)
    return next((status for status in ranked if status in statuses), ExitStatus.INCONCLUSIVE)


def _grouped(problems: Iterable[Problem]) -> list[str]:
    places = defaultdict(set)
    for problem in problems:
        places[problem.message].add(problem.place)
    return [f"{_some(sorted(where))}: {message}" for message, where in places.items()]


def _some(places: list[str]) -> str:
    more = len(places) - SHOWN_PLACES
    return ", ".join(places[:SHOWN_PLACES]) + (f" and {more} more" if more > 0 else "")
