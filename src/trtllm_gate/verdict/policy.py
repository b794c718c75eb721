"""What a team relies on, and what it accepts. docs/verdict.md describes each entry."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from trtllm_gate.records.known_issues import KnownIssue, matches
from trtllm_gate.verdict.changes import UNNAMED_LOSS, WHOLE_RUN, Change, Kind

EVERY_METRIC = "perf"
_FAILURES = (Kind.REGRESSION, Kind.CHANGED, Kind.NEW_FAILING, Kind.STILL_FAILING)


@dataclass(frozen=True)
class Waiver:
    test: str
    signature: str
    reason: str
    expires: date

    def fits(self, change: Change) -> bool:
        """Doubts are never waived, and a lost capability is accepted instead."""
        waivable = change.kind in (*_FAILURES, Kind.SLOWER) or change.signature == UNNAMED_LOSS
        alike = self.signature == change.signature and matches(self.test, change.test)
        return waivable and alike and change.test != WHOLE_RUN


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

    def waiver_for(self, change: Change) -> Waiver | None:
        return next((w for w in self.waivers if w.expires >= self.today and w.fits(change)), None)

    def waives(self, test: str, signature: str) -> bool:
        """Whether a waiver covers a failure of `test` with this signature."""
        current = (waiver for waiver in self.waivers if waiver.expires >= self.today)
        return any(w.signature == signature and matches(w.test, test) for w in current)

    def ignores(self, test: str) -> bool:
        root, area, *_ = f"{test}/".split("/")
        return root in ("tests", "perf") and area in self.other_areas

    def threshold(self, quantity: str) -> float | None:
        """In percent."""
        return self.thresholds.get(quantity, self.thresholds.get(EVERY_METRIC))
