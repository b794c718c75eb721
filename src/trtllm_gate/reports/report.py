"""All that the reports say, before any of them gives it a form."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from trtllm_gate.records.run import SIMULATOR, SOURCE, Outcome, Run, Service
from trtllm_gate.records.summary import label_of, version_notes
from trtllm_gate.reports.evidence import Side
from trtllm_gate.reports.groups import ChangeGroup, group_changes
from trtllm_gate.reports.matrix import Table, build_matrix
from trtllm_gate.reports.mends import Mend, find_mends
from trtllm_gate.reports.overview import Row, is_unlisted_on_both_sides, overview
from trtllm_gate.reports.plots import Plot, plots
from trtllm_gate.reports.rates import Rates, find_rates
from trtllm_gate.reports.sections import Section, sections_of
from trtllm_gate.reports.text import counted, some
from trtllm_gate.reports.untested import UntestableGroup, not_testable, not_tested, unproven
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.changes import Effect, Kind
from trtllm_gate.verdict.drift import Drift
from trtllm_gate.verdict.judge import MIXED, Verdict, as_judged
from trtllm_gate.verdict.policy import Policy
from trtllm_gate.verdict.speed import Speed, undecided

_BANNERS = {
    SIMULATOR: "SIMULATED: the simulator ran, so this report says nothing about TensorRT-LLM.",
    SOURCE: "SOURCE, NO GPU: upstream's own Python ran on a CPU, over our stand-ins for the rest.",
}

_MEANINGS = {
    ExitStatus.PASS: "nothing that was tested got worse",
    ExitStatus.BLOCKED: "the candidate is worse than the baseline",
    ExitStatus.INCONCLUSIVE: "these runs cannot tell",
}


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    baseline: Side
    candidate: Side
    policy: Policy = field(default_factory=Policy)
    speed: Speed | None = None

    @property
    def sides(self) -> dict[str, Side]:
        return {"baseline": self.baseline, "candidate": self.candidate}

    @cached_property
    def old(self) -> Run:
        return as_judged(self.baseline.run)

    @cached_property
    def new(self) -> Run:
        return as_judged(self.candidate.run)

    @property
    def partial(self) -> bool:
        return self.baseline.run.partial or self.candidate.run.partial

    @property
    def _labelled_kind(self) -> str:
        """Of two kinds, the one that is further from a GPU."""
        if self.verdict.kind != MIXED:
            return self.verdict.kind
        kinds = self.baseline.run.kind, self.candidate.run.kind
        return SIMULATOR if SIMULATOR in kinds else SOURCE

    @property
    def label(self) -> str:
        return label_of(self._labelled_kind)

    @property
    def banner(self) -> str:
        return _BANNERS.get(self._labelled_kind, "")

    @property
    def meaning(self) -> str:
        changes, status = self.verdict.changes, self.verdict.status
        if status is ExitStatus.PASS and any(change.excuse for change in changes):
            return "the policy allows all that got worse"
        blocking = {change.kind for change in changes if change.effect is Effect.BLOCKED}
        if blocking == {Kind.REQUIRED}:
            return "the candidate lacks what the policy requires"
        return _MEANINGS[status]

    @property
    def limits(self) -> list[str]:
        """What qualifies the verdict."""
        limits, areas = [], self.policy.areas
        if (areas or self.verdict.status is ExitStatus.PASS) and (
            gaps := unproven(self.new, areas)
        ):
            limits.append(f"unproven: {some(gaps, 3)}")
        if self.verdict.status is ExitStatus.PASS and self._broken_on_both:
            limits.append(f"{counted(self._broken_on_both, 'test')} broken on both sides, unlisted")
        if selection := self.baseline.run.selection or self.candidate.run.selection:
            limits.append(f"only part of the suite: {shlex.join(selection)}")
        elif self.partial:
            limits.append("only part of the suite")
        if self.policy.other_areas:
            limits.append(f"only these areas count: {', '.join(self.policy.areas)}")
        if self.speed and (noisy := undecided(self.speed, self.policy)):
            limits.append(f"{counted(len(noisy), 'metric')} too noisy for the threshold")
        return limits

    @property
    def headline(self) -> str:
        limits = "".join(f" ({limit})" for limit in self.limits)
        return f"{self.verdict.name.upper()}: {self.meaning}{self.label}{limits}"

    @cached_property
    def not_testable(self) -> list[UntestableGroup]:
        return not_testable(self.candidate.run)

    @cached_property
    def not_tested(self) -> list[str]:
        return not_tested(self.new, self.old, self._broken_on_both)

    @property
    def _broken_on_both(self) -> int:
        return sum(map(is_unlisted_on_both_sides, self.verdict.changes))

    @property
    def _compared(self) -> bool:
        both_ran = self.baseline.run.runtime and self.candidate.run.runtime
        return bool(both_ran) and self.verdict.kind != MIXED

    @cached_property
    def rates(self) -> dict[str, Rates]:
        return find_rates(self.baseline.run, self.candidate.run) if self._compared else {}

    @property
    def failure_rates(self) -> list[Rates]:
        return [it for it in self.rates.values() if it.baseline.failures or it.candidate.failures]

    @property
    def rates_summary(self) -> str:
        """Only after `--repeat`. The rates that retries give are shown beside their tests."""
        old, new = self.baseline.run.repeats, self.candidate.run.repeats
        if not self.rates or old == new == 1:
            return ""
        never = len(self.rates) - len(self.failure_rates)
        return (
            f"Each test ran {counted(old, 'time')} in the baseline and {new} in the candidate;"
            f" {never} of {len(self.rates)} never failed"
        )

    @cached_property
    def matrix(self) -> list[Table]:
        return build_matrix(self.old, self.new) if self._compared else []

    @cached_property
    def overview(self) -> list[Row]:
        return overview(self.verdict.changes, self.old, self.new) if self._compared else []

    @cached_property
    def sections(self) -> list[Section]:
        sides = Side(self.baseline.folder, self.old), Side(self.candidate.folder, self.new)
        return sections_of(group_changes(self.verdict.condensed, *sides, self.matrix))

    @cached_property
    def groups(self) -> list[ChangeGroup]:
        """Those that decide the verdict come first."""
        groups = (group for section in self.sections for group in section.groups)
        return sorted(groups, key=lambda group: not group.grave)

    @cached_property
    def mends(self) -> list[Mend]:
        return find_mends(self.verdict.changes, self.old, self.new)

    @property
    def changed_in_services(self) -> dict[str, list[str]]:
        """For each service, what the gate changed in its command, on either side."""
        found = {}
        for name in self.new.services | self.old.services:
            old, new = (run.services.get(name, Service()).changed for run in (self.old, self.new))
            changed = [it if it in old else f"{it} (candidate)" for it in new]
            changed += [f"{it} (baseline)" for it in old if it not in new]
            found[name] = changed
        return {name: changed for name, changed in found.items() if changed}

    @property
    def notes(self) -> list[str]:
        """What does not change the verdict, but should be known."""
        notes = [
            *_how_to_migrate(self.verdict, self.policy),
            *_different_drivers(self.baseline.run, self.candidate.run),
            *dict.fromkeys([*_unexpected_gaps(self.old), *_unexpected_gaps(self.new)]),
            *(f"stale policy entry: {entry}" for entry in self.verdict.stale),
        ]
        if self.speed:
            notes += self.speed.notes
        elif self.policy.thresholds:
            notes.append("the policy's thresholds apply only with --perf")
        return notes

    @cached_property
    def plots(self) -> list[Plot]:
        return plots(self.speed.ratios, self.policy) if self.speed else []

    @property
    def drift_summary(self) -> str:
        changed, compared = len(self.verdict.drift), self.verdict.outputs_compared
        if not compared:
            return ""
        return f"{changed} of {counted(compared, 'output')} changed in tests that both sides pass"


def describe(drift: Drift) -> str:
    """Where the two outputs part."""
    if drift.position is None:
        return "the value differs"
    old, new = (
        "the end" if r.token is None else r.token for r in (drift.baseline, drift.candidate)
    )
    margin = "" if drift.margin is None else f", margin {drift.margin:g}"
    return f"token {drift.position} was {old}, is {new}{margin}"


def _how_to_migrate(verdict: Verdict, policy: Policy) -> Iterator[str]:
    lost = {each.change.signature for each in verdict.migrations if not each.change.excuse}
    if lost - set(policy.accept):
        names = json.dumps(sorted(lost | set(policy.accept)))
        yield f"to migrate, put this in trtllm-gate.toml: accept = {names}"


def _unexpected_gaps(run: Run) -> list[str]:
    """Only where a test missed it, since an older run was never asked for a newer capability."""
    missed = {at.capability for at in run.decisive().values() if at.outcome is Outcome.UNSUPPORTED}
    return [note for note in version_notes(run) if missed & set(note.replace(",", "").split())]


def _different_drivers(*runs: Run) -> Iterator[str]:
    old, new = (run.runtime.versions.get("driver") if run.runtime else None for run in runs)
    if old and new and old != new:
        yield f"the drivers differ: {old} in the baseline, {new} in the candidate"
