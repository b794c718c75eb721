"""All that the reports say, before any of them gives it a form."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from trtllm_gate.records.run import Run
from trtllm_gate.reports.evidence import Side
from trtllm_gate.reports.groups import Group, group_changes
from trtllm_gate.reports.matrix import Table, build_matrix
from trtllm_gate.reports.plots import Plot, plots
from trtllm_gate.reports.text import counted
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.changes import Effect, Kind
from trtllm_gate.verdict.drift import Drift
from trtllm_gate.verdict.judge import Verdict
from trtllm_gate.verdict.policy import Policy
from trtllm_gate.verdict.speed import Speed, undecided

SIMULATED = "SIMULATED: the simulator ran, so this report says nothing about TensorRT-LLM."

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

    @property
    def selection(self) -> list[str]:
        return self.baseline.run.selection or self.candidate.run.selection

    @property
    def meaning(self) -> str:
        changes, status = self.verdict.changes, self.verdict.status
        if status is ExitStatus.PASS and any(change.excuse for change in changes):
            return "the policy allows all that got worse"
        if {change.kind for change in changes if change.effect is Effect.BLOCKED} == {
            Kind.REQUIRED
        }:
            return "the candidate lacks what the policy requires"
        return _MEANINGS[status]

    @property
    def limits(self) -> list[str]:
        """What qualifies the verdict."""
        selection, areas = shlex.join(self.selection), ", ".join(self.policy.areas)
        limits = [f"only part of the suite: {selection}"] * bool(selection)
        limits += [f"only these areas count: {areas}"] * bool(self.policy.other_areas)
        if self.speed and (noisy := undecided(self.speed, self.policy)):
            limits.append(f"{counted(len(noisy), 'metric')} too noisy for the threshold")
        return limits

    @property
    def headline(self) -> str:
        notes = ["SIMULATED"] * self.verdict.simulated + self.limits
        return f"{self.verdict.name.upper()}: {self.meaning}" + "".join(f" ({n})" for n in notes)

    @cached_property
    def matrix(self) -> list[Table]:
        runs = self.baseline.run, self.candidate.run
        comparable = {run.runtime and run.runtime.simulated for run in runs} in ({True}, {False})
        return build_matrix(*runs) if comparable else []

    @cached_property
    def groups(self) -> list[Group]:
        return group_changes(self.verdict.condensed, self.candidate, self.matrix)

    @property
    def notes(self) -> list[str]:
        """What does not change the verdict, but should be known."""
        stale = [f"stale policy entry: {entry}" for entry in self.verdict.stale]
        unchecked = ["the policy's thresholds apply only with --perf"] * bool(
            self.policy.thresholds
        )
        speed = self.speed.notes if self.speed else unchecked
        drivers = _different_drivers(self.baseline.run, self.candidate.run)
        return [*_how_to_migrate(self.verdict, self.policy), *drivers, *stale, *speed]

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


def _different_drivers(*runs: Run) -> Iterator[str]:
    old, new = (run.runtime.versions.get("driver") if run.runtime else None for run in runs)
    if old and new and old != new:
        yield f"the drivers differ: {old} in the baseline, {new} in the candidate"
