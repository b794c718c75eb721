"""Checks of random draws: that they follow the right distribution, and that a seed repeats them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.options import chances
from trtllm_gate.testkit.checks.tokens import Floats

DEVIATIONS = 6  # a right sampler is further from the mean about once in a billion times
DRIFT = 0.05  # for rounding, and for how samplers treat the token at the edge of top-p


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
            "wrong-distribution",
            f"on average {len(tokens)} draws are {abs(actual):.2f} below the best logit. With "
            f"{dict(options)} that should be {abs(expected):.2f}, give or take {bound:.2f}.",
        )


def ranks(tokens: Sequence[int], logits: Floats) -> list[int]:
    """The best token has rank 1."""
    return [int((row >= row[token]).sum()) for token, row in zip(tokens, logits, strict=True)]


def assert_same_draws(
    first: Sequence[int], again: Sequence[int], logits: Floats, top_k: int, tolerance: float
) -> None:
    """Two very hot samples with one seed. `logits` are for `first`.

    In another batch the logits are rounded otherwise. That changes a draw only where it reorders
    the candidates, so the samples may part at a near-tie, and nowhere else.
    """
    for position, (token, other) in enumerate(zip(first, again, strict=True)):
        if token != other:
            best = np.sort(logits[position])[-top_k - 1 :]
            if np.diff(best).min() > tolerance:
                message = f"one seed gave {list(first)}, and then {list(again)}"
                raise CheckFailed("seed", message)
            return
