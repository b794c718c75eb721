"""The rules by which the C++ decoder turns one row of logits into a token."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

MAX_TOP_K = 1024

Logits = NDArray[np.float32]


@dataclass(kw_only=True)
class SamplingOptions:
    """One request's options, under the names of the Executor. None leaves an option off."""

    end_id: int | None = None
    stop_words: list[list[int]] = field(default_factory=list)
    bad_words: list[list[int]] = field(default_factory=list)
    bias: Logits | None = None
    seed: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    min_tokens: int | None = None
    repetition_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    prompt_ignore_length: int | None = None
    no_repeat_ngram_size: int | None = None

    @property
    def is_greedy(self) -> bool:
        """A temperature alone does not make it sample."""
        return self.top_k == 1 or self.temperature == 0 or not (self.top_k or self.top_p)

    def stops(self, tokens: list[int]) -> bool:
        return any(tokens[-len(word) :] == word for word in self.stop_words)


# Those that are single numbers, and that `SamplingConfig` and `SamplingParams` have too.
NUMBERS = (
    *("seed", "temperature", "top_k", "top_p", "min_p", "min_tokens", "repetition_penalty"),
    *("presence_penalty", "frequency_penalty", "prompt_ignore_length", "no_repeat_ngram_size"),
)


def adjusted(options: SamplingOptions, logits: Logits, tokens: list[int], prompt: int) -> Logits:
    """The logits after the bias, the temperature, the penalties and the bans, in that order.

    `tokens` are all so far, of which the first `prompt` are the prompt.
    """
    if options.bias is not None:
        logits = logits + options.bias
    logits = logits / np.float32(options.temperature or 1)
    if (repetition := options.repetition_penalty or 1) != 1:
        seen = logits[tokens]
        logits[tokens] = np.where(seen < 0, seen * repetition, seen / repetition)
    presence, frequency = options.presence_penalty or 0, options.frequency_penalty or 0
    if presence or frequency:
        counted = np.array(tokens[min(options.prompt_ignore_length or 0, prompt) :], dtype=int)
        counts = np.bincount(counted, minlength=len(logits))
        logits -= np.where(counts > 0, presence + frequency * counts, 0)
    if banned := _banned(options, tokens, len(tokens) - prompt):
        logits[banned] = -np.inf
    return logits


def _banned(options: SamplingOptions, tokens: list[int], generated: int) -> list[int]:
    words = list(options.bad_words)
    if size := options.no_repeat_ngram_size:
        words += [tokens[at : at + size] for at in range(len(tokens) - size + 1)]
    if generated < (options.min_tokens or 0) and options.end_id not in (None, -1):
        words.append([options.end_id])
    return [word[-1] for word in words if tokens[len(tokens) - len(word) + 1 :] == word[:-1]]


def log_probabilities(options: SamplingOptions, logits: Logits) -> Logits:
    """Of the adjusted logits, less the tokens that `min_p` rules out."""
    shifted: Logits = logits - logits.max()
    if options.min_p:
        shifted[shifted < np.log(options.min_p)] = -np.inf
    shifted -= np.log(np.exp(shifted).sum())
    return shifted


def draw(options: SamplingOptions, logits: Logits, uniform: float) -> int:
    """The token that a random number in [0, 1) selects from the adjusted logits.

    It falls in the first `top_p` of the candidates' mass, so the last one reached is cut short.
    """
    if options.is_greedy:
        return int(logits.argmax())
    best = np.argsort(-logits, kind="stable")[: min(options.top_k or 0, MAX_TOP_K) or None]
    mass = np.exp(log_probabilities(options, logits)[best]).cumsum(dtype=np.float64)
    return int(best[mass.searchsorted(uniform * (options.top_p or 1) * mass[-1])])
