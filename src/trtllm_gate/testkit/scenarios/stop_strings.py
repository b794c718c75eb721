"""Stop strings that lie on and off the boundaries of the tokens that the model will give."""

from dataclasses import dataclass
from typing import Any

import pytest

from trtllm_gate.testkit.models.tokenizer import PIECES, text_of
from trtllm_gate.testkit.oracles.reader import Reader

KINDS = ("one-token", "two-tokens", "inside-a-token", "across-tokens")
each_stop = pytest.mark.parametrize("kind", KINDS)
NEVER = "never said"


@dataclass(frozen=True)
class StopCase:
    prompt: str
    tokens: list[int]  # with no stop string
    stop: str
    needed: int  # this many tokens complete the stop string

    @property
    def text_before(self) -> str:
        return text_of(self.tokens).partition(self.stop)[0]


def stop_case(reader: Reader, kind: str) -> StopCase:
    """A prompt whose greedy output holds a stop string of this kind."""
    prompt, tokens = reader.clear_case(lambda tokens: _find(reader.tokenizer, tokens, kind))
    found = _find(reader.tokenizer, tokens, kind)
    assert found, "clear_case gives only tokens that have one"
    return StopCase(prompt, tokens, *found)


def _find(tokenizer: Any, tokens: list[int], kind: str) -> tuple[str, int] | None:
    """A stop string of this kind, and how many tokens complete it. Other text surrounds it."""
    for at in range(2, len(tokens) - 6):
        first, second = (PIECES[token].decode(errors="replace") for token in tokens[at : at + 2])
        if not (f"{first}{second}".isascii() and len(first) > 2):
            continue
        stop, spelling, needed = {
            "one-token": (first, tokens[at : at + 1], at + 1),
            "two-tokens": (first + second, tokens[at : at + 2], at + 2),
            "inside-a-token": (first[1:], None, at + 1),
            "across-tokens": (first[1:] + second, None, at + 2),
        }[kind]
        is_first = stop not in text_of(tokens[: needed - 1])
        if is_first and spelling in (None, tokenizer.encode(stop, add_special_tokens=False)):
            return stop, needed
    return None
