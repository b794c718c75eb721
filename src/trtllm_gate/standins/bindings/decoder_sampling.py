"""One sequence in the C++ decoder: its tokens, its random numbers, and when it stops."""

import enum
import random
from typing import Any

import torch

from trtllm_gate.standins import sampler
from trtllm_gate.standins.bindings.request import LlmRequest
from trtllm_gate.standins.bindings.runtime_options import EXECUTOR_NAMES

_RUNTIME_NAMES = {executor: runtime for runtime, executor in EXECUTOR_NAMES.items()}


class Finished(enum.IntFlag):
    END_ID = 1
    STOP_WORDS = 2
    LENGTH = 4


class DecodedSequence:
    """The decoder keeps the tokens itself: under overlap the request is a step behind."""

    def __init__(self, request: LlmRequest) -> None:
        self._config = request.sampling_config
        self.tokens: list[int] = request.get_tokens(0)
        self.finished = Finished(0)
        self._prompt_length = len(self.tokens)
        self._limit = len(self.tokens) + request.max_new_tokens
        bias = request.embedding_bias
        self._options = sampler.SamplingOptions(
            end_id=request.end_id,
            bias=None if bias is None else bias.flatten().float().numpy(),
            bad_words=_words(request.bad_words_list),
            stop_words=_words(request.stop_words_list),
            **{name: self._option(_RUNTIME_NAMES.get(name, name)) for name in sampler.NUMBERS},
        )
        self._random = random.Random(self._options.seed or 0)

    def step(self, logits: torch.Tensor) -> float:
        """Draw a token and give its log probability. The end token is not kept."""
        options = self._options
        scores = sampler.adjusted(options, logits.float().numpy(), self.tokens, self._prompt_length)
        token = sampler.draw(options, scores, self._random.random())
        if options.top_p and not options.top_k:
            options.top_p = self._next_top_p(options.top_p, token)
        if token == options.end_id:
            self.finished |= Finished.END_ID
        else:
            self.tokens.append(token)
        if options.stops(self.tokens):
            self.finished |= Finished.STOP_WORDS
        if len(self.tokens) >= self._limit:
            self.finished |= Finished.LENGTH
        return float(sampler.log_probabilities(options, scores)[token])

    def _option(self, name: str, default: Any = None) -> Any:
        values = getattr(self._config, name)
        return values[0] if values else default

    def _next_top_p(self, top_p: float, token: int) -> float:
        if token == self._option("top_p_reset_ids"):
            return float(self._option("top_p"))
        return float(max(top_p * self._option("top_p_decay", 1.0), self._option("top_p_min", 1e-6)))


def _words(packed: torch.Tensor | None) -> list[list[int]]:
    """From two rows: all the words' tokens, and where each word ends."""
    if packed is None:
        return []
    tokens, ends = packed.reshape(2, -1).tolist()
    ends = [end for end in ends if end >= 0]
    return [tokens[start:end] for start, end in zip([0, *ends], ends, strict=False)]
