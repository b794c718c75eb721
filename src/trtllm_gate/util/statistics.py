"""Confidence intervals for a ratio of geometric means: Welch's, on logarithms."""

import math
from collections.abc import Sequence
from statistics import fmean, variance


def ratio_interval(
    baseline: Sequence[float], candidate: Sequence[float], risk: float
) -> tuple[float, float, float]:
    """Candidate over baseline, and the bounds that miss the truth with probability `risk`.

    Each side needs two or more positive, independent values.
    """
    sides = [[math.log(value) for value in side] for side in (baseline, candidate)]
    centre = fmean(sides[1]) - fmean(sides[0])
    errors = [variance(side) / len(side) for side in sides]
    margin = 0.0
    if (total := sum(errors)) > 0:
        shares = zip(errors, sides, strict=True)
        freedom = 1 / sum((error / total) ** 2 / (len(side) - 1) for error, side in shares)
        # Rounding the degrees of freedom down errs on the wide side.
        margin = student_t(risk, int(freedom + 1e-9)) * math.sqrt(total)
    return _exp(centre), _exp(centre - margin), _exp(centre + margin)


def standard_error(values: Sequence[float]) -> float:
    """Of the geometric mean, as a fraction of it."""
    return math.sqrt(variance(map(math.log, values)) / len(values))


def student_t(risk: float, freedom: int) -> float:
    """The t beyond which, on either side, lies `risk` of the distribution."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _mass(middle, freedom) < 1 - risk else (low, middle)
    return math.sqrt(freedom) * math.tan(high)


def _mass(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) * tan(angle)), by the finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    series = math.sin(angle) * total
    return (angle + series) * 2 / math.pi if odd else series


def _exp(power: float) -> float:
    """Finite and above zero, so that JSON and a logarithmic axis can hold it."""
    return math.exp(max(-20.0, min(20.0, power)))
