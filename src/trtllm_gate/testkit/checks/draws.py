"""Checks of random draws: that they follow the right distribution, and that a seed repeats them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.options import chances
from trtllm_gate.testkit.checks.tokens import Floats

DEVIATIONS = 6  # a right sampler is further from the mean about once in a billion times
DRIFT = 0.05  # for rounding, and for how samplers treat the token at the edge of top-p
FEWEST_EQUAL = 5


def assert_drawn_fairly(options: Mapping[str, Any], tokens: Sequence[int], logits: Floats) -> None:
    """On average the drawn tokens have the logit that they should.

    A sampler that is too cold, or has too few candidates, draws better ones, and vice versa.
    """
    logits = logits - logits.max(axis=1, keepdims=True)
    weights = chances(options, logits)
    means = (weights * logits).sum(axis=1)
    variances = (weights * (logits - means[:, None]) ** 2).sum(axis=1)
    bound = DEVIATIONS * np.sqrt(variances.sum()) / len(tokens) + DRIFT
    expected, actual = means.mean(), logits[np.arange(len(tokens)), list(tokens)].mean()
    if abs(actual - expected) > bound:
        raise CheckFailed(
            "greedy-only" if actual > -DRIFT else "wrong-distribution",
            f"on average {len(tokens)} draws are {abs(actual):.2f} below the best logit. With "
            f"{dict(options)} that should be {abs(expected):.2f}, give or take {bound:.2f}.",
        )


def ranks(tokens: Sequence[int], logits: Floats) -> list[int]:
    """Each token's rank in its row of logits. The best has rank 1."""
    return [int((row >= row[token]).sum()) for token, row in zip(tokens, logits, strict=True)]


def assert_same_draws(
    samples: Sequence[tuple[Sequence[int], Sequence[int], Floats]], top_k: int, tolerance: float
) -> None:
    """Each seed gave one very hot sample twice. A sample is both draws, and the first's logits.

    In another batch the logits are rounded otherwise. That changes a draw only where it reorders
    the candidates, so two draws may part at a near-tie and nowhere else, and `FEWEST_EQUAL` may not
    part at all. Of 12 samples of 6 coin tosses, that many are equal by chance once in 1.4 million.
    """
    parted = [sample for sample in samples if list(sample[0]) != list(sample[1])]
    for first, again, logits in parted:
        position = next(at for at, token in enumerate(first) if token != again[at])
        near_tie = np.diff(np.sort(logits[position])[-top_k - 1 :]).min() <= tolerance
        if not near_tie or len(samples) - len(parted) < FEWEST_EQUAL:
            message = f"one seed gave {list(first)}, and then {list(again)}"
            raise CheckFailed("seed", f"{message}; {len(parted)} of {len(samples)} samples changed")
