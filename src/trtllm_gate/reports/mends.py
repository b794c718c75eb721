"""What the upgrade mends or adds, in words."""

import re
from dataclasses import dataclass, field

from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.records.run import Attempt, Outcome, Run
from trtllm_gate.reports.groups import place_of
from trtllm_gate.reports.text import in_words, one_line, some
from trtllm_gate.verdict.attempts import counted_attempt, failures
from trtllm_gate.verdict.changes import Change, Kind
from trtllm_gate.verdict.repeats import has_it_now_and_then

# How a test says why it is unsupported: "this release's server refuses n > 1: the error".
_LACKED = re.compile(
    r"this release(?:'s (?P<part>[\w -]+?))? (?:has no|refuses(?: to start with)?) (?P<what>[^:]+)"
)


@dataclass
class Mend:
    feature: str
    """Without one, it is named after its tests."""
    signature: str
    """Of the baseline's failure. There is none if the baseline lacked the feature."""
    tests: list[str] = field(default_factory=list)
    places: set[str] = field(default_factory=set)
    in_part: bool = False
    """Some tests that the baseline did not pass for the same reason fail on the candidate."""

    @property
    def new(self) -> bool:
        return not self.signature

    def __str__(self) -> str:
        names = some(list(dict.fromkeys(map(in_words, self.tests))), 2)
        places = some(sorted(self.places), 2)
        unnamed = f"{names} in {places}" if self.new else f"{self.signature} in {places} ({names})"
        return one_line(self.feature or unnamed) + (" (in part)" if self.in_part else "")


def find_mends(changes: list[Change], baseline: Run, candidate: Run) -> list[Mend]:
    """Those with the most tests come first. A pass that may be luck mends nothing."""
    fixed = {change.test for change in changes if change.kind is Kind.FIXED}
    mends: dict[str, Mend] = {}
    for test, old in baseline.tests.items():
        before, new = counted_attempt(old), candidate.tests.get(test)
        if not (before and new) or before.outcome is Outcome.PASSED or old.intermittent:
            continue
        place = place_of(test, candidate)
        signature = before.signature if before.outcome.failing else ""
        feature = _feature(before, baseline)
        reason = feature or f"{place}: {signature or before.message[:100]}"
        mend = mends.setdefault(reason, Mend(feature, signature))
        mend.in_part |= bool(failures(new))
        if test in fixed and not has_it_now_and_then(candidate, test, before):
            mend.tests.append(test)
            mend.places.add(place)
    found = [mend for mend in mends.values() if mend.tests]
    return sorted(found, key=_rank)


def _rank(mend: Mend) -> tuple[bool, bool, int, str]:
    return not mend.feature, mend.in_part and not mend.new, -len(mend.tests), str(mend)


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
    # A service's request that is no longer refused may still be answered wrongly.
    outcome = "is now served" if match["what"].startswith("line ") else "now works"
    return f"{match['what']} {outcome}{where}"
