"""The oracle for text, which is a `TextOracle` with the model's tokenizer."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from trtllm_gate.testkit.checks.scenario import not_exercised
from trtllm_gate.testkit.checks.text import Continuations
from trtllm_gate.testkit.models.like.maker import LookAlike
from trtllm_gate.testkit.models.tokenizer import END_ID
from trtllm_gate.testkit.oracles.text import TextOracle
from trtllm_gate.testkit.outcomes import not_testable
from trtllm_gate.testkit.scenarios.text import sentence

CLEAR_TOKENS = 12
CLEAR_CASE_SEEDS = (0, 26, 73, *range(400))  # the first three save most searches


class Reader:
    """Judges text. A prompt is a text, a list of messages or a list of tokens."""

    def __init__(self, oracle: TextOracle, tokenizer: Any) -> None:
        self.oracle, self.tokenizer = oracle, tokenizer

    def tokens_of(self, prompt: Any) -> list[int]:
        if isinstance(prompt, str):
            return list(self.tokenizer.encode(prompt))
        if isinstance(prompt[0], int):
            return list(prompt)
        text = self.tokenizer.apply_chat_template(
            prompt, add_generation_prompt=True, tokenize=False
        )
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def after(self, prompt: Any, **options: Any) -> Continuations:
        """What may follow this prompt."""
        logits = partial(self.oracle.reference.logits, self.tokens_of(prompt))
        return Continuations(logits, self.oracle.tolerance, **options)

    def clear_case(
        self,
        wanted: Callable[[list[int]], object] = bool,
        make_prompt: Callable[[int], Any] = sentence,
    ) -> tuple[Any, list[int]]:
        """A prompt, and greedy tokens that are as `wanted`, with no near-tie to round away."""
        for seed in CLEAR_CASE_SEEDS:
            prompt = make_prompt(seed)
            tokens = tuple(self.tokens_of(prompt))
            output = _clear_output(self.oracle.reference, self.oracle.tolerance, tokens)
            if output and wanted(output):
                return prompt, list(output)
        if isinstance(self.oracle.model, LookAlike):  # only our own model is sure to have one
            not_testable("no prompt makes this model write what the test needs")
        return not_exercised("some prompt has the output that the test needs")


@cache
def _clear_output(reference: Any, gap: float, prompt: Any) -> list[int] | None:
    output: list[int] = []
    while len(output) < CLEAR_TOKENS:
        logits = reference.logits(prompt, [*output, END_ID])[-1]
        second, best = np.argsort(logits)[-2:].tolist()
        if logits[best] - logits[second] < gap:
            return None
        output.append(best)
    return output
