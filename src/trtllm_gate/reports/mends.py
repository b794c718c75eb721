"""What the upgrade mends or adds, in words."""

import re
from dataclasses import dataclass, field

from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.records.run import Attempt, Outcome, Run
from trtllm_gate.reports.groups import place_of
from trtllm_gate.reports.text import in_words, one_line
from trtllm_gate.verdict.attempts import counted_attempt, failures
from trtllm_gate.verdict.changes import Change, Kind
from trtllm_gate.verdict.repeats import has_it_now_and_then

# How a test says why it is unsupported: "this release's server refuses n > 1: the error".
_LACKED = re.compile(
    r"this release(?:'s (?P<part>[\w -]+?))? (?:has no|refuses(?: to start with)?) (?P<what>[^:]+)"
)


@dataclass
class Mend:
    title: str
    new: bool
    """The baseline lacked it. Otherwise it failed there."""
    named: bool
    """The title is a feature's name, and not only that of a test."""
    tests: list[str] = field(default_factory=list)
    places: set[str] = field(default_factory=set)
    in_part: bool = False
    """Some tests that the baseline did not pass for the same reason fail on the candidate."""

    def __str__(self) -> str:
        return f"{self.title} (in part)" if self.in_part else self.title


def find_mends(changes: list[Change], baseline: Run, candidate: Run) -> list[Mend]:
    """Those with the most tests come first. A pass that may be luck mends nothing."""
    fixed = {change.test for change in changes if change.kind is Kind.FIXED}
    mends: dict[str, Mend] = {}
    for test, old in baseline.tests.items():
        before, new = counted_attempt(old), candidate.tests.get(test)
        if not (before and new) or before.outcome is Outcome.PASSED or old.intermittent:
            continue
        place = place_of(test, candidate)
        reason, mend = _mend(test, place, before, baseline)
        mend = mends.setdefault(reason, mend)
        mend.in_part |= bool(failures(new))
        if test in fixed and not has_it_now_and_then(candidate, test, before):
            mend.tests.append(test)
            mend.places.add(place)
    found = [mend for mend in mends.values() if mend.tests]
    return sorted(found, key=_rank)


def _rank(mend: Mend) -> tuple[bool, bool, int, str]:
    return not mend.named, mend.in_part and not mend.new, -len(mend.tests), mend.title


def _mend(test: str, place: str, before: Attempt, baseline: Run) -> tuple[str, Mend]:
    """Why the baseline did not pass, and what it would mean if the candidate did."""
    new = before.outcome is Outcome.UNSUPPORTED
    if title := _feature(before, baseline):
        return title, Mend(one_line(title), new, named=True)
    title = one_line(f"{in_words(test)} in {place}")
    return before.message[:100] if new else title, Mend(title, new, named=False)


def _feature(before: Attempt, baseline: Run) -> str:
    if before.outcome is not Outcome.UNSUPPORTED:
        issues = (issue for issue in baseline.known_issues if issue.id == before.known_issue)
        unlisted = "a runtime that could not start" if before.in_start else ""
        return next((issue.feature for issue in issues), unlisted)
    if before.capability in CAPABILITIES:
        return CAPABILITIES[before.capability].meaning
    match = _LACKED.match(before.message)
    if not match or match["what"] == "it":
        return before.capability
    part = match["part"] or ""
    is_a_class = part[:1].isupper() and " " not in part
    where = part and (f" in {part}" if is_a_class else f" on the {part}")
    return f"{match['what']} now works{where}"
