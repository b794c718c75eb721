"""What a verdict does not cover."""

from collections import Counter
from dataclasses import dataclass
from importlib.resources import files

from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.records.run import REAL, Outcome, Run
from trtllm_gate.reports.text import counted, one_line, some
from trtllm_gate.verdict.attempts import is_not_testable, is_unsupported

_MOST_NAMES, _LONGEST_REASON = 6, 1000


@dataclass(frozen=True)
class UntestableGroup:
    """The tests that this target cannot run, for one reason."""

    reason: str
    capability: str
    tests: list[str]

    @property
    def subject(self) -> str:
        known = CAPABILITIES.get(self.capability)
        return known.meaning if known else self.reason.partition(":")[0]


def beyond_the_suite() -> list[str]:
    """What no test covers. The manual's list is made from the same file."""
    lines = (files(__package__) / "beyond_the_suite.txt").read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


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


def not_tested(run: Run, baseline: Run | None = None, broken_on_both: int = 0) -> list[str]:
    """The phrases of "Not tested": those of this run, then those of every run."""
    phrases = []
    if broken_on_both:
        phrases.append(f"{counted(broken_on_both, 'test')} broken on both sides by no known issue")
    if groups := not_testable(run):
        tests = counted(sum(len(group.tests) for group in groups), "test")
        largest_first = sorted(groups, key=lambda group: -len(group.tests))
        subjects = some(list(dict.fromkeys(group.subject for group in largest_first)), _MOST_NAMES)
        phrases.append(f"{tests} that this target cannot run ({subjects})")
    if lacking := _lacking(run, baseline):
        who = "both releases lack" if baseline else "the release lacks"
        phrases.append(f"what {who} ({some(lacking, _MOST_NAMES)})")
    if run.partial:
        phrases.append(_deselected(run))
    if run.extended_off:
        phrases.append(f"{counted(run.extended_off, 'extended test')}, off by default")
    return [*phrases, *_beyond_this_machine(run), *beyond_the_suite()]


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


def _beyond_this_machine(run: Run) -> list[str]:
    features = []
    passed = [at for at in run.decisive().values() if at.outcome is Outcome.PASSED]
    if all(attempt.details.get("gpus", "1") == "1" for attempt in passed):
        features.append("several GPUs")
    if run.kind != REAL:
        features.append("CUDA graphs and GPU kernels")
    return features


def unproven(run: Run, areas: tuple[str, ...]) -> list[str]:
    """What this target could not test, of the `areas` that a team relies on or else of all."""
    found: Counter[str] = Counter()
    for group in not_testable(run):
        for result in (run.tests[test] for test in group.tests if group.capability):
            if not areas:
                found[group.subject] += 1
            elif result.area in areas:
                found[f"{result.area.replace('_', ' ').capitalize()} on {group.subject}"] += 1
    return [phrase for phrase, _ in found.most_common()]
