"""Checks of text, and of guided tokens, for a model with the tiny tokenizer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.guides import Guide
from trtllm_gate.testkit.checks.tokens import Floats
from trtllm_gate.testkit.models.tokenizer import BROKEN, END_ID, text_of


def assert_text(actual: str, expected: str, signature: str = "wrong-text") -> None:
    """The text is as expected, but for an unfinished character at its end.

    A stream holds back the bytes of an unfinished character, and may do so to the very end.
    """
    if actual.rstrip(BROKEN) != expected.rstrip(BROKEN):
        raise CheckFailed(signature, f"the text is {actual!r}, and should be {expected!r}")


@dataclass(frozen=True)
class Continuations:
    """What may follow one prompt: each token is among the `top_k` best that the guide allows."""

    logits: Callable[[Sequence[int]], Floats]  # of an output, with one row for each token
    tolerance: float
    top_k: int = 1
    guide: Guide | None = None

    def assert_tokens(self, tokens: Sequence[int], *, ended: bool) -> None:
        """Each token is one that may come at its place.

        `ended` says that the end token came last. Runtimes differ in whether they show it.
        """
        tokens = list(tokens)
        if ended and tokens[-1:] != [END_ID]:
            tokens.append(END_ID)
        for at, row in enumerate(self.logits(tokens)):
            where = f"token {tokens[at]} after {text_of(tokens[:at])!r}"
            if self.guide and tokens[at] not in self.guide.allowed(tokens[:at]):
                raise CheckFailed("off-guide", f"{where} does not fit {self.guide.source}")
            if tokens[at] not in (best := self._candidates(tokens[:at], row)):
                raise CheckFailed("wrong-token", f"{where} is none of the best: {best}")

    def assert_text(self, text: str, max_tokens: int) -> list[int]:
        """Some right tokens decode to `text`. Gives them, since a server shows only the text.

        Several pieces may spell the same thing, so this searches, with the best tokens first.
        """
        waiting: list[list[int]] = [[]]
        longest: list[int] = []
        while waiting:
            tokens = waiting.pop()
            so_far = text_of(tokens)
            is_whole = so_far.rstrip(BROKEN) == text.rstrip(BROKEN)
            if not is_whole and not text.startswith(so_far.removesuffix(BROKEN)):
                continue
            longest = max(longest, tokens, key=len)
            if len(tokens) < max_tokens and tokens[-1:] != [END_ID]:
                row = self.logits([*tokens, END_ID])[-1]
                waiting += [[*tokens, token] for token in reversed(self._candidates(tokens, row))]
            elif is_whole:
                return tokens
        raise CheckFailed(
            "wrong-text",
            f"no {max_tokens} right tokens decode to {text!r}. It is right as far as "
            f"{text_of(longest)!r}, which is {len(longest)} token(s).",
        )

    def _candidates(self, tokens: Sequence[int], row: Floats) -> list[int]:
        ranked: list[int] = np.argsort(-row).tolist()
        rivals = ranked
        if self.guide:
            allowed = set(self.guide.allowed(tokens))
            ranked = [token for token in ranked if token in allowed]
            rivals = [token for token in ranked if not self.guide.is_optional(token)]
        if len(rivals) < self.top_k:
            return ranked
        return [t for t in ranked if row[t] >= row[rivals[self.top_k - 1]] - self.tolerance]
