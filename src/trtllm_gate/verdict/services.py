"""How a service's answers and sizes differ between the sides, whatever each test's own outcome."""

from collections.abc import Iterator
from typing import TypeVar

from trtllm_gate.records.run import Outcome, Result, Run
from trtllm_gate.records.services import ANSWER, CAPACITY, AnswerShape, Capacity
from trtllm_gate.util.jsonfile import decode
from trtllm_gate.verdict.changes import Change, Effect, Kind

T = TypeVar("T")

LARGE_DROP = 0.25
"""The share of its KV pool, or of its longest sequence, whose loss blocks a service."""
_WORTH_A_WORD = 0.05


def service_changes(baseline: Run, candidate: Run) -> Iterator[Change]:
    for test, new in candidate.tests.items():
        if not (new.service and (old := baseline.tests.get(test))):
            continue
        before, after = (_recorded(AnswerShape, ANSWER, it) for it in (old, new))
        if before and after:
            was_right = any(attempt.outcome is Outcome.PASSED for attempt in old.attempts)
            yield from _answer_changes(test, before, after, was_right, new.attempts[0].message)
        had, has = (_recorded(Capacity, CAPACITY, it) for it in (old, new))
        if had and has:
            yield from _capacity_changes(test, had, has)


def _recorded(kind: type[T], name: str, result: Result) -> T | None:
    """The first attempt that has it counts."""
    saved = next((it.outputs[name] for it in result.attempts if name in it.outputs), None)
    try:
        return None if saved is None else decode(kind, saved)
    except ValueError:
        return None


def _answer_changes(
    test: str, old: AnswerShape, new: AnswerShape, was_right: bool, reason: str
) -> Iterator[Change]:
    def worse(signature: str, message: str) -> Change:
        return Change(test, Kind.REGRESSION, signature, Effect.BLOCKED, f"{new.place} {message}")

    def shown(kind: Kind, signature: str, message: str) -> Change:
        return Change(test, kind, signature, Effect.SHOWN, f"{new.place} {message}")

    if 400 <= new.status < 500:
        if old.status == 200:
            yield worse("now-refused", f"was served, and is now refused: {reason}")
        else:
            yield shown(Kind.STILL_FAILING, "refused", f"is served by neither side: {reason}")
    if not old.status == new.status == 200:
        return
    if lost := [name for name in old.fields if not _has_field(new, name)]:
        yield worse("lost-field", f"is now answered without {', '.join(lost)}")
    if was_right and old.text_digest == new.text_digest and old.finishes != new.finishes:
        yield worse("finish-changed", f"now ends with {new.finishes}, and did with {old.finishes}")
    if old.prompt_tokens and new.prompt_tokens and old.prompt_tokens != new.prompt_tokens:
        counts = f"{new.prompt_tokens} tokens, and was {old.prompt_tokens}"
        yield shown(Kind.CHANGED, "prompt-changed", f"now makes a prompt of {counts}")


def _has_field(shape: AnswerShape, name: str) -> bool:
    return any(each == name or each.startswith(f"{name}.") for each in shape.fields)


def _capacity_changes(test: str, old: Capacity, new: Capacity) -> Iterator[Change]:
    memory = new.free_bytes / old.free_bytes if old.free_bytes and new.free_bytes else 1
    sizes = (
        ("smaller-pool", "the KV pool", old.pool, new.pool, memory),
        (
            "shorter-sequences",
            "the longest sequence",
            old.longest_sequence,
            new.longest_sequence,
            1,
        ),
    )
    for signature, what, before, after, expected_ratio in sizes:
        if not (before and after):
            message = f"{what} was not compared, because a side does not report it"
            yield Change(test, Kind.NOT_APPLICABLE, signature, Effect.SHOWN, message)
        elif (drop := 1 - after / (before * expected_ratio)) >= _WORTH_A_WORD:
            message = f"{what} fell from {before} to {after} tokens, by {drop:.0%}"
            if abs(expected_ratio - 1) >= _WORTH_A_WORD:
                message += " for the same free memory"
            if drop >= LARGE_DROP:
                yield Change(test, Kind.REGRESSION, signature, Effect.BLOCKED, message)
            else:
                yield Change(test, Kind.CHANGED, signature, Effect.SHOWN, message)
