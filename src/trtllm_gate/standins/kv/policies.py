"""The scheduler's rules, for any kind of sequence.

Sequences come in order of arrival, and the older one always has the better claim.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from trtllm_gate.standins.kv.tree import Block

T = TypeVar("T")


def newest_to_pause(
    started: Sequence[T],
    free: int,
    wanted: Callable[[T], int],
    held: Callable[[T], Iterable[Block]],
) -> list[T]:
    """Those that must give up their blocks so that the others get the blocks that they want."""
    running, paused = list(started), []
    let_go: Counter[Block] = Counter()
    while len(running) > 1 and sum(map(wanted, running)) > free:
        paused.append(running.pop())
        for block in held(paused[-1]):
            let_go[block] += 1
            if let_go[block] == block.users:
                free += 1
    return paused


def first_that_fit(waiting: Iterable[T], free: int, wanted: Callable[[T], int]) -> list[T]:
    """None overtakes one that does not fit."""
    chosen = []
    for sequence in waiting:
        free -= wanted(sequence)
        if free < 0:
            break
        chosen.append(sequence)
    return chosen


def token_shares(
    sequences: Iterable[T], budget: int, wanted: Callable[[T], int], unit: Callable[[T], int | None]
) -> dict[T, int]:
    """How many tokens each may compute. One with a `unit` may get a chunk of whole units."""
    shares = {}
    for sequence in sequences:
        share, chunk_unit = wanted(sequence), unit(sequence)
        if share > budget and chunk_unit:
            share = budget - budget % chunk_unit
        if not 0 < share <= budget:
            break
        shares[sequence] = share
        budget -= share
    return shares
