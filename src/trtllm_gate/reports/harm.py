"""How much a change hurts those who run the candidate. The reports put the gravest first."""

from enum import IntEnum

from trtllm_gate.records.races import RACE
from trtllm_gate.records.run import Result
from trtllm_gate.records.signatures import CANNOT_START, Trait, having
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
_DEAD = {
    *(signature.id for signature in (*having(Trait.DEAD_LOOP), *having(Trait.POISON))),
    *(CANNOT_START, "server-down", "server-exit", "queue-blocked", "request-hangs"),
    *("no-response", "no-final-response", "no-shutdown", "kv-no-free-block"),
}
_WRONG_OUTPUT = {
    *("wrong-token", "wrong-text", "wrong-length", "wrong-distribution", "wrong-ranking", RACE),
    *("option-ignored", "seed", "same-samples", "off-guide", "stop", "stop-text"),
    *("output-length", "output-count", "stream-repeats"),
}


def harm_of(change: Change, result: Result | None) -> Harm:
    """`result` is the candidate's. A signature that is not listed here counts as `FAILS`."""
    if change.kind not in FAILURES:
        return _OF_KINDS.get(change.kind, Harm.NONE)
    attempts = result.attempts if result else []
    died = any(at.outcome.died and at.signature == change.signature for at in attempts)
    if died or change.cannot_start or change.signature in _DEAD or change.test == WHOLE_RUN:
        return Harm.DEAD
    if change.signature in _WRONG_OUTPUT:
        return Harm.WRONG_OUTPUT
    about_values = change.signature.startswith(("wrong-", "missing-", "finish-"))
    return Harm.WRONG_VALUES if about_values else Harm.FAILS
