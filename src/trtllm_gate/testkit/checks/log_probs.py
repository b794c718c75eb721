"""Checks of what `logprobs=k` and `prompt_logprobs=k` return: for each position, a dictionary."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.judging import judging_all
from trtllm_gate.testkit.checks.tokens import Floats, assert_close


class Logprob(Protocol):
    logprob: float
    rank: int | None


Entries = Sequence[Mapping[int, Logprob]]


def assert_best_log_probs(entries: Entries, k: int, logits: Floats, tolerance: float) -> None:
    """Each entry has the best `k` tokens and at most one other, with the right values."""
    if len(entries) != len(logits):
        message = f"{len(logits)} positions have {len(entries)} entries of log probabilities"
        raise CheckFailed("log-probs-count", message)
    for position, (entry, row) in enumerate(zip(entries, logits, strict=True)):
        if len(entry) not in (k, k + 1) or not all(0 <= token < len(row) for token in entry):
            message = f"asked for the best {k}, and position {position} has {list(entry)}"
            raise CheckFailed("best-tokens-count", message)
        expected = row - np.logaddexp.reduce(row)
        values = [each.logprob for each in entry.values()]
        assert_close("log-probs", values, expected[list(entry)], tolerance)
        assert_close("log-probs", -np.sort(np.negative(values))[:k], _best(k, expected), tolerance)


def _best(k: int, row: Floats) -> Floats:
    return np.asarray(-np.sort(-row)[:k])


def assert_own_tokens(entries: Entries, tokens: Sequence[int]) -> None:
    """Each entry has the token that really stands there, however unlikely it was."""
    for position, (entry, token) in enumerate(zip(entries, tokens, strict=True)):
        if token not in entry:
            message = f"position {position} has values for {list(entry)}, and none for its {token}"
            raise CheckFailed("missing-log-prob", message)


def assert_ranks(entries: Entries, logits: Floats, tolerance: float) -> None:
    """Each token has its right rank, from 1. Tokens within `tolerance` may change places."""
    with judging_all() as check:
        for position, (entry, row) in enumerate(zip(entries, logits, strict=True)):
            for token, each in entry.items():
                with check():
                    where = f"at position {position}, token {token}"
                    _assert_rank(where, each.rank, row - row[token], len(entry), tolerance)


def _assert_rank(where: str, rank: int | None, gaps: Floats, listed: int, tolerance: float) -> None:
    first, last = int((gaps > tolerance).sum()) + 1, int((gaps >= -tolerance).sum())
    if rank in range(first, last + 1):
        return
    signature = "wrong-rank"
    if rank == listed == 1:
        signature = "rank-always-1"
    elif rank and rank > last >= listed:  # a drawn token, listed after the best ones
        signature = "rank-of-drawn-too-large"
    raise CheckFailed(signature, f"{where} has rank {rank}, and not {first} to {last}")
