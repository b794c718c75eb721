"""Requests on which a sampling option makes a difference. sampling_options.py has their table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from trtllm_gate.testkit.checks.options import chance_without, with_sampling
from trtllm_gate.testkit.checks.scenario import not_exercised
from trtllm_gate.testkit.checks.tokens import Floats
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.oracles.text import TextOracle

LENGTH = 12


@dataclass(frozen=True)
class Case:
    """A request with an option, and the same request without it."""

    request: Request
    without: Request


def adding(without: Request, **sampling: Any) -> Case:
    """The case in which these keywords of `SamplingParams` are added."""
    return Case(with_sampling(without, **sampling), without)


def changing(without: Request, **fields: Any) -> Case:
    """The case in which these fields of the `Request` are changed."""
    return Case(replace(without, **fields), without)


def sampled(oracle: TextOracle, variant: int, **sampling: Any) -> Request:
    """A request with a random prompt."""
    return Request(prompt(oracle.model, 9 + variant, seed=13), LENGTH, sampling=sampling)


def clear(oracle: TextOracle, variant: int) -> tuple[Request, list[int]]:
    """A greedy request, and the tokens that it is sure to get."""
    tokens, expected = oracle.clear_case((12, 40)[variant], length=8)
    return Request(tokens, len(expected)), expected


def prompt_logits(oracle: TextOracle, tokens: list[int]) -> Floats:
    """The oracle's logits for a prompt. Row i is about the token that follows token i."""
    return np.asarray(oracle.reference.logits(tokens[:1], [*tokens[1:], 0]))


def repetitive(oracle: TextOracle, variant: int, **sampling: Any) -> Case:
    """A case whose prompt repeats tokens, so that a penalty changes the first new one.

    Three samples of variant 0 fit in one step on every setup, and so start together.
    """
    size = (24, 72)[variant]
    for seed in range(100):
        noise = prompt(oracle.model, size, seed)
        text = noise[: size // 6] + noise[: size // 2] + noise
        logits = prompt_logits(oracle, text)
        for length in range(len(text) - size // 2, len(text)):
            without = Request(text[:length], LENGTH)
            case = adding(without, **sampling)
            one, other = (replace(each, max_tokens=1) for each in (case.request, without))
            row = logits[length - 1 : length]
            if chance_without(one, other, [0], row, 2 * oracle.tolerance) == 0:
                return case
    return not_exercised(f"{sampling} changes the first token after some prompt")


def bias_for(model: Llama, values: Mapping[int, float]) -> torch.Tensor:
    """A bias that has these values for these tokens, and 0 for all others."""
    bias = torch.zeros(model.vocab_size)
    bias[list(values)] = torch.tensor(list(values.values()), dtype=torch.float32)
    return bias


def only_even_tokens(model: Llama, request: Request) -> Request:
    """What the processor `OnlyEvenTokens` makes of a request, in a form that the oracle knows."""
    odd = dict.fromkeys(range(1, model.vocab_size, 2), -torch.inf)
    return replace(request, bias=bias_for(model, odd))


def confined(oracle: TextOracle, variant: int, count: int) -> Request:
    """A greedy request that keeps to a few tokens, and so has to repeat itself."""
    bias = bias_for(oracle.model, dict.fromkeys(range(100, 100 + count), 40))
    return replace(sampled(oracle, variant), max_tokens=2 * LENGTH, bias=bias)


def children_that_end_apart(oracle: TextOracle) -> Iterator[Request]:
    """Requests of which about half the samples draw a stop token at once, and the others go on."""
    for seed in range(1, 5):
        tokens = prompt(oracle.model, 9, seed)
        best = oracle.reference.logits(tokens, [0])[0].argsort()[-2:].tolist()
        sampling = {"top_k": 4, "temperature": 999.0, "seed": 1000 * seed}
        words = [[token] for token in best]
        yield Request(tokens, 1 + seed, n=6, stop_words=words, sampling=sampling)
