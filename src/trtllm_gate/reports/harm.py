"""How much a change hurts those who run the candidate. The reports put the gravest first."""

import re
from enum import IntEnum

from trtllm_gate.records.run import Result
from trtllm_gate.records.signatures import CATALOGUE, Trait
from trtllm_gate.verdict.changes import FAILURES, WHOLE_RUN, Change, Kind


class Harm(IntEnum):
    DEAD = 0
    GONE = 1
    FAILS = 2
    WRONG_OUTPUT = 3
    WRONG_VALUES = 4
    SLOWER = 5
    NONE = 6

    def __str__(self) -> str:
        return _WORDS[self]


_WORDS = {
    Harm.DEAD: "dies or hangs",
    Harm.GONE: "gone",
    Harm.FAILS: "fails",
    Harm.WRONG_OUTPUT: "wrong output",
    Harm.WRONG_VALUES: "wrong values",
    Harm.SLOWER: "slower",
    Harm.NONE: "",
}
_OF_KINDS = {Kind.LOST: Harm.GONE, Kind.REQUIRED: Harm.GONE, Kind.SLOWER: Harm.SLOWER}
_IN_THE_CATALOGUE = {
    signature.id: Harm.DEAD if signature.traits & (Trait.DEAD_LOOP | Trait.POISON) else Harm.FAILS
    for signature in CATALOGUE
} | {"kv-no-free-block": Harm.DEAD}
# Tests make up their own signatures, so these are told by their words. The first that fits counts.
_BY_WORDS = {
    Harm.DEAD: r"\b(down|exit|crash|hangs|blocked|no-shutdown|no-response|no-final-response)$",
    Harm.FAILS: r"^[A-Z]|^(not|kv|needs)-|\b(error|failed|refused|timeout|connection|growth)\b",
    Harm.WRONG_VALUES: r"prob|logits|rank\b|score|usage|offset|statistic|times|early|reason|best-",
}


def harm_of(change: Change, result: Result | None) -> Harm:
    """`result` is the candidate's."""
    if change.kind not in FAILURES:
        return _OF_KINDS.get(change.kind, Harm.NONE)
    attempts = result.attempts if result else []
    died = any(at.outcome.died and at.signature == change.signature for at in attempts)
    if died or change.cannot_start or change.test == WHOLE_RUN:
        return Harm.DEAD
    by_words = (harm for harm, words in _BY_WORDS.items() if re.search(words, change.signature))
    return _IN_THE_CATALOGUE.get(change.signature, next(by_words, Harm.WRONG_OUTPUT))
