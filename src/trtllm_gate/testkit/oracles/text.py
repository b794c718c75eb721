"""The oracle for tokens of a text model."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks import tokens as check
from trtllm_gate.testkit.checks.judging import judging_all
from trtllm_gate.testkit.checks.outputs import (
    assert_all_different,
    assert_ends_properly,
    assert_outputs,
)
from trtllm_gate.testkit.checks.scenario import not_exercised
from trtllm_gate.testkit.checks.tokens import Floats
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models import inputs
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.oracles.base import Oracle, reference_of

CLEAR_CASE_SEEDS = range(1000, 3000)
NARROWING = ("top_k", "top_p", "temperature")  # the options that decide what may be drawn


class TextOracle(Oracle):
    is_trained = False  # the user gave the model, in place of a tiny random one

    def assert_answers(self, requests: Sequence[Request], replies: Sequence[Reply]) -> None:
        """Each request got its outputs, with the right tokens, values and ends."""
        with judging_all() as each:
            for request, reply in zip(requests, replies, strict=True):
                if reply.cancelled and not (reply.done or reply.outputs):
                    continue  # dropped from the queue, which test_cancelling.py looks into
                with each():
                    for output in assert_outputs(reply, request.n):
                        with each():
                            self._assert_answer(request, output, reply.cancelled)

    def _assert_answer(self, request: Request, output: Output, cancelled: bool) -> None:
        logits = self.reference.logits(request.prompt, output.tokens, request.table)
        ends = request.max_tokens, request.stop_words, request.end_id
        if request.beams > 1:
            self._assert_beam(output, output.tokens, logits, request.beams)
        else:
            self._assert_drawn(request, output, logits, cancelled)
        # After a wrong token, the values that go with it would be wrong for the same reason.
        with judging_all() as each:
            with each():
                assert_ends_properly(output, *ends, cancelled=cancelled)
            if request.log_probs:
                with each():
                    check.assert_log_probs(output.tokens, output.log_probs, logits, self.tolerance)
            if request.logits:
                check.assert_close("logits", output.logits, logits, self.tolerance)

    def _assert_drawn(
        self, request: Request, output: Output, logits: Floats, cancelled: bool
    ) -> None:
        sampling = {key: request.sampling[key] for key in NARROWING if key in request.sampling}
        if sampling or cancelled:
            check.assert_sampled(output.tokens, logits, self.tolerance, **sampling or {"top_k": 1})
        else:
            self._assert_greedy(output.tokens, logits, self._next_key(), {})

    def assert_hot_samples(self, prompt: list[int], outputs: Sequence[Output]) -> None:
        """Samples at a very high temperature all differ. Greedy ones get their own signature."""
        logits = (self.reference.logits(prompt, each.tokens) for each in outputs)
        margins = map(check.margins, (each.tokens for each in outputs), logits)
        if all(each.max(initial=0) <= self.tolerance for each in margins):
            raise CheckFailed("greedy-only", f"all {len(outputs)} samples take the best tokens")
        assert_all_different(outputs)

    def assert_score(self, prompt: list[int], output: Output) -> None:
        """Its cumulative log probability is that of its own tokens."""
        logits = self.reference.logits(prompt, output.tokens)
        own = check.log_probs_of(output.tokens, logits).sum()
        best = check.log_probs_of(logits.argmax(axis=1).tolist(), logits).sum()
        bound = self.tolerance * len(output.tokens) ** 0.5
        is_of_the_best = output.score is not None and abs(output.score - best) <= bound
        what = "score-of-best-tokens" if is_of_the_best else "score"
        check.assert_close(what, output.score, own, bound)

    def assert_greedy(self, prompt: list[int], output: Output, table: Any = None) -> None:
        logits = self.reference.logits(prompt, output.tokens, table)
        self._assert_greedy(output.tokens, logits, self._next_key(), {})

    def assert_sampled(
        self, prompt: list[int], output: Output, table: Any = None, **sampling: Any
    ) -> None:
        logits = self.reference.logits(prompt, output.tokens, table)
        check.assert_sampled(output.tokens, logits, self.tolerance, **sampling)

    def assert_beam(self, prompt: list[int], beam: Output, width: int) -> None:
        self._assert_beam(beam, beam.tokens, self.reference.logits(prompt, beam.tokens), width)

    def assert_log_probs(self, prompt: list[int], output: Output) -> None:
        logits = self.reference.logits(prompt, output.tokens)
        check.assert_log_probs(output.tokens, output.log_probs, logits, self.tolerance)

    def assert_logits(self, prompt: list[int], output: Output) -> None:
        logits = self.reference.logits(prompt, output.tokens)
        check.assert_close("logits", output.logits, logits, self.tolerance)

    def score(self, prompt: list[int], output: Output) -> float:
        logits = self.reference.logits(prompt, output.tokens)
        return float(check.log_probs_of(output.tokens, logits).sum())

    def greedy(self, prompt: list[int], length: int) -> list[int]:
        """The reference's own output. A runtime may rightly part from it at a near-tie."""
        output: list[int] = []
        for _ in range(length):
            output.append(int(self.reference.logits(prompt, [*output, 0])[-1].argmax()))
        return output

    def clear_case(self, prompt_length: int, length: int) -> tuple[list[int], list[int]]:
        """A prompt and its greedy output, with no repeated token and no near-tie to round away."""
        return _clear_case(self.model, self.is_trained, self.tolerance, prompt_length, length)


@cache
def _clear_case(
    model: Llama, trained: bool, gap: float, prompt_length: int, length: int
) -> tuple[list[int], list[int]]:
    # After noise, a trained model is sure of nothing. It is sure how a repetition goes on.
    period = max(length + 1, prompt_length // 3) if trained else prompt_length
    patterns = (inputs.prompt(model, period, seed) for seed in CLEAR_CASE_SEEDS)
    prompts = ((pattern * prompt_length)[:prompt_length] for pattern in patterns)
    cases = ((prompt, _clear_output(model, gap, prompt, length)) for prompt in prompts)
    case = next(((prompt, output) for prompt, output in cases if len(output) == length), None)
    if case is None:
        not_exercised(f"the model has {length} clear tokens after some prompt")
    return case


def _clear_output(model: Llama, gap: float, prompt: list[int], length: int) -> list[int]:
    output: list[int] = []
    while len(output) < length:
        logits = reference_of(model).logits(prompt, [*output, 0])[-1]
        second, best = np.argsort(logits)[-2:].tolist()
        if logits[best] - logits[second] < gap or best in (*output, model.end_id):
            break
        output.append(best)
    return output
