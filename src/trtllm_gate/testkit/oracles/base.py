"""What the oracles for text and for speech share."""

import copy
import itertools
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from trtllm_gate.testkit.checks import tokens as check
from trtllm_gate.testkit.checks.tokens import Floats
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.models.images.model import ImageModel
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.whisper import Whisper
from trtllm_gate.testkit.oracles.references import ImageReference, LlamaReference, WhisperReference

Self = TypeVar("Self", bound="Oracle")


class Oracle:
    """A model, its reference implementation, and how far a token's logit may be below the best.

    It records greedy tokens with the test's result, so that the verdict can report drift.
    """

    def __init__(
        self,
        model: Any,
        reference: Any,
        tolerance: float,
        record_output: Callable[[str, object], None],
    ) -> None:
        self.model, self.reference, self.tolerance = model, reference, tolerance
        self._record, self._numbers = record_output, itertools.count()

    def unrecorded(self: Self) -> Self:
        """A copy that records nothing, for outputs too many or too random to compare."""
        other = copy.copy(self)
        other._record, other._numbers = lambda name, value: None, itertools.count()
        return other

    def _next_key(self) -> str:
        return f"greedy-{next(self._numbers)}"

    def _assert_greedy(
        self, tokens: list[int], logits: Floats, key: str, details: dict[str, Any]
    ) -> None:
        margins = check.margins(tokens, logits).astype(float).round(3).tolist()
        self._record(key, {"tokens": tokens, "margins": margins, **details})
        check.assert_greedy(tokens, logits, self.tolerance)

    def _assert_beam(self, beam: Output, tokens: list[int], logits: Floats, width: int) -> None:
        """A beam's token is among the best after its own prefix; one of those may be the end."""
        check.assert_sampled(tokens, logits, self.tolerance, top_k=width + 1)
        if beam.score is not None and beam.finish == "length":
            expected = check.log_probs_of(tokens, logits).sum()
            check.assert_close(
                "beam-score", beam.score, expected, self.tolerance * len(tokens) ** 0.5
            )


@cache
def reference_of(model: TextModel | Whisper) -> Any:
    """A model's reference implementation, which is made once."""
    if isinstance(model, ImageModel):
        return ImageReference(model)
    return WhisperReference(model) if isinstance(model, Whisper) else LlamaReference(model)
