"""How the C++ decoder draws one sequence's tokens, and when it stops."""

import enum
import math
import random
from typing import Any

import torch

from trtllm_gate.standins.bindings.request import LlmRequest

MAX_TOP_K = 1024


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
        self._end_id = -1 if request.end_id is None else request.end_id
        self._bias = request.embedding_bias
        self._bad_words = _words(request.bad_words_list)
        self._stop_words = _words(request.stop_words_list)
        self._random = random.Random(self._option("random_seed", 0))
        self._top_p = self._option("top_p", 1.0)

    def step(self, logits: torch.Tensor) -> float:
        """Draw a token and give its log probability. The end token is not kept."""
        token, log_probability = self._draw(self._adjusted(logits))
        if token == self._end_id:
            self.finished |= Finished.END_ID
        else:
            self.tokens.append(token)
        if any(self.tokens[-len(word) :] == word for word in self._stop_words):
            self.finished |= Finished.STOP_WORDS
        if len(self.tokens) >= self._limit:
            self.finished |= Finished.LENGTH
        return log_probability

    def _option(self, name: str, default: Any) -> Any:
        values = getattr(self._config, name, None)
        return values[0] if values else default

    def _adjusted(self, logits: torch.Tensor) -> torch.Tensor:
        if self._bias is not None:
            logits = logits + self._bias.flatten()
        logits = logits.float() / (self._option("temperature", 1.0) or 1.0)
        if (repetition := self._option("repetition_penalty", 1.0)) != 1:
            seen = logits[self.tokens]
            logits[self.tokens] = torch.where(seen < 0, seen * repetition, seen / repetition)
        presence = self._option("presence_penalty", 0.0)
        frequency = self._option("frequency_penalty", 0.0)
        if presence or frequency:
            ignored = min(self._option("prompt_ignore_length", 0), self._prompt_length)
            counted = torch.tensor(self.tokens[ignored:], dtype=torch.long)
            counts = torch.bincount(counted, minlength=len(logits))
            logits -= torch.where(counts > 0, presence + frequency * counts, 0)
        logits[self._banned()] = -math.inf
        return logits

    def _banned(self) -> list[int]:
        words = list(self._bad_words)
        if size := self._option("no_repeat_ngram_size", 0):
            words += [self.tokens[at : at + size] for at in range(len(self.tokens) - size + 1)]
        generated = len(self.tokens) - self._prompt_length
        if generated < self._option("min_length", 0) and self._end_id >= 0:
            words.append([self._end_id])
        length = len(self.tokens)
        return [word[-1] for word in words if self.tokens[length - len(word) + 1 :] == word[:-1]]

    def _draw(self, logits: torch.Tensor) -> tuple[int, float]:
        probabilities = logits.softmax(0)
        if min_p := self._option("min_p", 0.0):
            probabilities[probabilities < min_p * probabilities.max()] = 0
            probabilities /= probabilities.sum()
        best = probabilities.topk(min(self._candidates(len(logits)), len(logits)))
        # The draw falls in the first top_p of the candidates' mass, so the last one reached is cut.
        cumulative = best.values.double().cumsum(0)
        point = self._random.random() * self._top_p * cumulative[-1]
        rank = int(torch.searchsorted(cumulative, point))
        token = int(best.indices[rank])
        if not self._option("top_k", 0):
            self._decay_top_p(token)
        return token, float(best.values[rank].log())

    def _candidates(self, vocabulary: int) -> int:
        """A temperature alone does not make it sample."""
        top_k = min(self._option("top_k", 0), MAX_TOP_K)
        if self._option("temperature", 1.0) == 0 or not (top_k or self._config.top_p):
            return 1
        return int(top_k or vocabulary)

    def _decay_top_p(self, token: int) -> None:
        decayed = self._top_p * self._option("top_p_decay", 1.0)
        self._top_p = max(decayed, self._option("top_p_min", 1e-6))
        if token == self._option("top_p_reset_ids", -1):
            self._top_p = self._option("top_p", 1.0)


def _words(packed: torch.Tensor | None) -> list[list[int]]:
    """From two rows: all the words' tokens, and where each word ends."""
    if packed is None:
        return []
    tokens, ends = packed.reshape(2, -1).tolist()
    ends = [end for end in ends if end >= 0]
    return [tokens[start:end] for start, end in zip([0, *ends], ends, strict=False)]
