"""What blocks the bad end, and whether another run shows it."""

from dataclasses import dataclass

from trtllm_gate.bisect.search import Answer
from trtllm_gate.gate.changes import Change, Effect
from trtllm_gate.gate.verdict import judge
from trtllm_gate.record import Run


@dataclass(frozen=True)
class Symptom:
    good: Run
    blockers: list[Change]

    @property
    def tests(self) -> list[str]:
        """There are none if the bad end does not even import."""
        return sorted({change.test for change in self.blockers} & self.good.tests.keys())

    def examine(self, run: Run) -> tuple[Answer, str]:
        """The answer and its reason. Other tests do not count: they have other histories."""
        followed = {change.test for change in self.blockers}
        changes = [c for c in judge(self.good, run).changes if c.effect is not Effect.SHOWN]
        ours = [change for change in changes if change.test in followed]
        if blocked := [change for change in ours if change.effect is Effect.BLOCKED]:
            return Answer.BAD, describe(blocked)
        if run.runtime and not self.tests:
            return Answer.GOOD, "it imports"
        if run.problems:
            return Answer.PASSED_OVER, run.problems[0].message.partition("\n")[0]
        if ours or not run.runtime or run.runtime.simulated != self._simulated:
            return Answer.PASSED_OVER, describe(ours or changes)
        return Answer.GOOD, f"none of the {len(self.tests)} test(s) blocks"

    @property
    def _simulated(self) -> bool:
        return bool(self.good.runtime and self.good.runtime.simulated)


def describe(changes: list[Change]) -> str:
    first, more = changes[0], f", and {len(changes) - 1} more" if changes[1:] else ""
    return f"{first.kind.value} [{first.signature}] in {first.test}{more}"
