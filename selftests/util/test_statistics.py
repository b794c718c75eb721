import math
import random

import pytest

from trtllm_gate.util.statistics import ratio_interval, student_t


@pytest.mark.parametrize(
    ("risk", "freedom", "tabled"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 5, 2.571), (0.01, 8, 3.355), (0.001, 30, 3.646)],
)
def test_student_t_matches_the_tables(risk, freedom, tabled):
    assert student_t(risk, freedom) == pytest.approx(tabled, abs=0.001)


@pytest.mark.parametrize(("spreads", "counts"), [((0.05, 0.05), (5, 5)), ((0.01, 0.2), (10, 5))])
def test_the_interval_holds_the_truth_as_often_as_it_claims(spreads, counts):
    draw, held = random.Random(0), 0
    for _ in range(1000):
        sides = zip((10, 13), spreads, counts, strict=True)
        old, new = ([level * draw.lognormvariate(0, s) for _ in range(n)] for level, s, n in sides)
        _, low, high = ratio_interval(old, new, 0.05)
        held += low <= 1.3 <= high
    assert 935 <= held <= 975


def test_constant_samples_give_a_point():
    assert ratio_interval([2, 2, 2], [3, 3, 3], 0.05) == pytest.approx((1.5, 1.5, 1.5))


def test_wild_samples_give_finite_bounds():
    _, low, high = ratio_interval([1e-300, 1e300], [1, 2], 0.001)
    assert 0 < low < 1 < high < math.inf
