"""What `--perf` measured, held against the policy's thresholds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trtllm_gate.records.perf import load_samples, was_measured
from trtllm_gate.records.run import Outcome
from trtllm_gate.verdict import ratios
from trtllm_gate.verdict.changes import WHOLE_RUN, Change, Effect, Kind, unknown
from trtllm_gate.verdict.policy import Policy
from trtllm_gate.verdict.ratios import Ratio

_FAILING = tuple(outcome.value for outcome in Outcome if outcome.failing)


@dataclass(frozen=True)
class Speed:
    ratios: list[Ratio]
    notes: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Why, for each workload that only the candidate failed."""


def load_speed(baseline: Path, candidate: Path) -> Speed:
    if not (was_measured(baseline) and was_measured(candidate)):
        return Speed([])
    worked = {metric.partition(".")[0] for metric in load_samples(baseline).metrics}
    absent = load_samples(candidate).absent.items()
    failed = {name: why for name, why in absent if name in worked and why.startswith(_FAILING)}
    return Speed(ratios.compare(baseline, candidate), ratios.notes(baseline, candidate), failed)


def threshold_of(ratio: Ratio, policy: Policy) -> float | None:
    return policy.threshold(ratio.metric.partition(".")[2])


def standing(ratio: Ratio, policy: Policy) -> str:
    if (threshold := threshold_of(ratio, policy)) is None:
        return "no threshold"
    if ratio.worse_than(threshold):
        return f"worse by more than {threshold:g}%"
    return f"within {threshold:g}%" if ratio.within(threshold) else "too noisy to tell"


def undecided(speed: Speed, policy: Policy) -> list[Ratio]:
    """Those whose interval straddles their threshold. They qualify a pass, but do not block."""
    limits = ((ratio, threshold_of(ratio, policy)) for ratio in speed.ratios)
    return [r for r, at in limits if at is not None and not (r.worse_than(at) or r.within(at))]


def speed_changes(speed: Speed, policy: Policy) -> Iterator[Change]:
    if not speed.ratios:
        yield unknown(WHOLE_RUN, "not-measured", "--perf has no metric from both sides")
    for workload, why in speed.failed.items():
        yield unknown(f"perf/{workload}", "not-measured", f"in the candidate: {why}")
    for ratio in speed.ratios:
        if (threshold := threshold_of(ratio, policy)) is not None and ratio.worse_than(threshold):
            workload, _, quantity = ratio.metric.partition(".")
            message = f"{ratio.metric} is {standing(ratio, policy)}: {interval(ratio)}"
            yield Change(f"perf/{workload}", Kind.SLOWER, quantity, Effect.BLOCKED, message)


def interval(ratio: Ratio) -> str:
    return f"{ratio.ratio - 1:+.1%} ({ratio.low - 1:+.1%} to {ratio.high - 1:+.1%})"
