"""Where the marks of `--perf`'s plots go, in percent of a plot's width."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

from trtllm_gate.verdict.policy import Policy
from trtllm_gate.verdict.ratios import Ratio
from trtllm_gate.verdict.speed import interval, standing, threshold_of

_ROOM = 46  # each side of the middle
_NARROWEST, _WIDEST = math.log(1.1), math.log(10)


@dataclass(frozen=True)
class Plot:
    metric: str
    values: str
    change: str
    standing: str
    worse: bool
    baseline: list[float]
    candidate: list[float]
    low: float
    ratio: float
    high: float
    threshold: float | None


def plots(ratios: list[Ratio], policy: Policy) -> list[Plot]:
    """On one logarithmic scale, with the baseline in the middle and worse to the right."""
    ends = [end for r in ratios for end in (r.low, r.high, _limit(r, policy) or 1)]
    reach = min(_WIDEST, max([_NARROWEST, *(abs(math.log(end)) for end in ends)]))
    return [_plot(ratio, policy, reach) for ratio in ratios]


def _plot(ratio: Ratio, policy: Policy, reach: float) -> Plot:
    def at(factor: float) -> float:
        worse = math.log(factor) * (-1 if ratio.higher_is_better else 1)
        return round(50 + _ROOM * max(-1.05, min(1.05, worse / reach)), 2)

    old, new = map(geometric_mean, (ratio.baseline, ratio.candidate))
    threshold, limit = threshold_of(ratio, policy), _limit(ratio, policy)
    return Plot(
        metric=ratio.metric,
        values=f"{_figure(old)} → {_figure(new)} {ratio.unit}",
        change=interval(ratio),
        standing=standing(ratio, policy),
        worse=threshold is not None and ratio.worse_than(threshold),
        baseline=[at(sample / old) for sample in ratio.baseline],
        candidate=[at(sample / old) for sample in ratio.candidate],
        low=at(ratio.low),
        ratio=at(ratio.ratio),
        high=at(ratio.high),
        threshold=limit and at(limit),
    )


def _limit(ratio: Ratio, policy: Policy) -> float | None:
    if (threshold := threshold_of(ratio, policy)) is None:
        return None
    limit = 1 + threshold / 100 * (-1 if ratio.higher_is_better else 1)
    return limit if limit > 0 else None


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
