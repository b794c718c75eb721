"""What a verdict does not cover."""

from dataclasses import dataclass

from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.records.run import REAL, Outcome, Run
from trtllm_gate.reports.text import counted, one_line
from trtllm_gate.verdict.attempts import is_not_testable, is_unsupported

_NO_TEST_FOR = (
    "multimodal models",
    "quantised weights on PyTorch",
    "mixture-of-experts models",
    "disaggregated serving",
)
_MOST_NAMES, _LONGEST_REASON = 12, 1000


@dataclass(frozen=True)
class UntestableGroup:
    """The tests that this target cannot run, for one reason."""

    reason: str
    capability: str
    tests: list[str]

    @property
    def subject(self) -> str:
        known = CAPABILITIES.get(self.capability)
        return known.meaning if known else self.reason


def not_testable(run: Run) -> list[UntestableGroup]:
    """Reasons that tests gave themselves come first, since the table of capabilities lacks them."""
    groups: dict[tuple[str, str], list[str]] = {}
    for test, result in run.tests.items():
        if is_not_testable(result):
            attempt = result.attempts[0]
            reason = one_line(attempt.message, _LONGEST_REASON)
            groups.setdefault((attempt.capability, reason), []).append(test)
    return [
        UntestableGroup(reason, name, tests) for (name, reason), tests in sorted(groups.items())
    ]


def not_tested(run: Run, baseline: Run | None = None) -> list[str]:
    """The phrases of the line "Not tested"."""
    phrases = []
    if groups := not_testable(run):
        tests = counted(sum(len(group.tests) for group in groups), "test")
        subjects = _some(list(dict.fromkeys(group.subject for group in groups)))
        phrases.append(f"{tests} that this target cannot run ({subjects})")
    if lacking := _lacking(run, baseline):
        who = "both releases lack" if baseline else "the release lacks"
        phrases.append(f"what {who} ({_some(lacking)})")
    if run.partial:
        phrases.append(_deselected(run))
    if run.extended_off:
        phrases.append(f"{counted(run.extended_off, 'extended test')}, off by default")
    return [*phrases, ", ".join(_beyond_the_suite(run))]


def not_tested_line(phrases: list[str]) -> str:
    return f"Not tested: {'; '.join(phrases)}."


def _lacking(run: Run, baseline: Run | None) -> list[str]:
    """What only the candidate lacks is a loss, and the verdict names it already."""
    names = set()
    for test, result in run.tests.items():
        before = baseline.tests.get(test) if baseline else result
        if is_unsupported(result) and before and is_unsupported(before):
            names.add(result.attempts[0].capability)
    if baseline and baseline.runtime:
        names -= baseline.runtime.capabilities
    return sorted(names - {""})


def _deselected(run: Run) -> str:
    tests = sum("::" in name for name in run.left_out)
    counts = {"test": tests, "test file": len(run.left_out) - tests}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return f"{' and '.join(parts) or 'the rest of the suite'}, deselected"


def _beyond_the_suite(run: Run) -> list[str]:
    features = list(_NO_TEST_FOR)
    passed = [at for at in run.decisive().values() if at.outcome is Outcome.PASSED]
    if all(attempt.details.get("gpus", "1") == "1" for attempt in passed):
        features.append("several GPUs")
    if run.kind != REAL:
        features.append("CUDA graphs and GPU kernels")
    return features


def _some(names: list[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else shown
