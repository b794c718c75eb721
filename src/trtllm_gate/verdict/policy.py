"""What a team relies on, and what it accepts. docs/verdict.md describes each entry."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from trtllm_gate.records.known_issues import KnownIssue, matches
from trtllm_gate.records.run import Attempt
from trtllm_gate.verdict.changes import FAILURES, UNNAMED_LOSS, WHOLE_RUN, Change, Kind

EVERY_METRIC = "perf"


@dataclass(frozen=True)
class Waiver:
    """It covers the failures of `test` that have `signature`, or that `issue` explains."""

    test: str
    signature: str
    reason: str
    expires: date
    issue: str = ""

    def __str__(self) -> str:
        return self.issue or f"{self.test} [{self.signature}]"

    def covers(self, test: str, failure: Attempt | Change) -> bool:
        if self.issue:
            return self.issue == failure.known_issue and matches(self.test, test)
        return self.signature == failure.signature and matches(self.test, test)

    def fits(self, change: Change) -> bool:
        """Doubts are never waived, and a lost capability is accepted instead."""
        return is_waivable(change) and self.covers(change.test, change)


def is_waivable(change: Change) -> bool:
    unnamed_loss = change.kind is Kind.LOST and change.signature == UNNAMED_LOSS
    return (unnamed_loss or change.kind in (*FAILURES, Kind.SLOWER)) and change.test != WHOLE_RUN


@dataclass(frozen=True)
class Policy:
    source: str = ""
    areas: tuple[str, ...] = ()
    other_areas: tuple[str, ...] = ()
    """The suite's areas that `areas` leaves out. A user's own tests always count."""
    require: tuple[str, ...] = ()
    known_issues: Mapping[str, KnownIssue] = field(default_factory=dict)
    """By id. Those that `require` names stand for the features that they break."""
    accept: tuple[str, ...] = ()
    thresholds: Mapping[str, float] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()
    today: date = field(default_factory=date.today)
    strict: bool = False
    """Every failure of the candidate must be known or waived, even if nothing got worse."""
    services: tuple[str, ...] = ()
    """The names of the team's services."""

    def waiver_for(self, change: Change) -> Waiver | None:
        return next((w for w in self.waivers if w.expires >= self.today and w.fits(change)), None)

    def waives(self, test: str, failure: Attempt) -> bool:
        return any(w.expires >= self.today and w.covers(test, failure) for w in self.waivers)

    def ignores(self, test: str) -> bool:
        root, area, *_ = f"{test}/".split("/")
        return root in ("tests", "perf") and area in self.other_areas

    def threshold(self, quantity: str) -> float | None:
        """In percent."""
        return self.thresholds.get(quantity, self.thresholds.get(EVERY_METRIC))
