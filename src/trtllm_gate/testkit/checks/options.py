"""What a request's sampling options allow, given an oracle's logits for the tokens that came.

The arithmetic is that of upstream's C++ decoder, where the prompt counts as part of the sequence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.outputs import assert_ends_properly, assert_finish
from trtllm_gate.testkit.checks.tokens import TOP_P_SLACK, Floats
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.clients.request import Request


def drawn_tokens(request: Request, output: Output) -> list[int]:
    """The output's tokens, and the end token that a short one implies. C++ leaves that out."""
    tokens = output.tokens
    if request.end_id is None or len(tokens) >= request.max_tokens or has_stopped(request, tokens):
        return tokens
    return [*tokens, request.end_id]


def has_stopped(request: Request, tokens: list[int]) -> bool:
    words = [*request.stop_words, [request.end_id]]
    return any(tokens[-len(word) :] == list(word) for word in words)


def adjusted(request: Request, tokens: Sequence[int], logits: Floats) -> Floats:
    """The logits after the bias, the penalties and the bans."""
    rows = np.array(logits, dtype=np.float64)
    if request.bias is not None:
        rows += np.asarray(request.bias)
    for position, row in enumerate(rows):
        history = [*request.prompt, *tokens[:position]]
        _penalize(row, history, request)
        row[_banned(history, request)] = -np.inf
    return rows


def _penalize(row: Floats, history: list[int], request: Request) -> None:
    options = request.sampling
    factor = options.get("repetition_penalty", 1.0)
    row[history] = np.where(row[history] < 0, row[history] * factor, row[history] / factor)
    ignored = min(options.get("prompt_ignore_length", 0), len(request.prompt))
    seen, counts = np.unique(np.array(history[ignored:], dtype=int), return_counts=True)
    row[seen] -= options.get("presence_penalty", 0) + options.get("frequency_penalty", 0) * counts


def _banned(history: list[int], request: Request) -> list[int]:
    words = [list(word) for word in request.bad_words]
    if size := request.sampling.get("no_repeat_ngram_size"):
        words += [history[start : start + size] for start in range(len(history) - size + 1)]
    too_short = len(history) - len(request.prompt) < request.sampling.get("min_tokens", 0)
    if too_short and request.end_id is not None:
        words.append([request.end_id])
    return [word[-1] for word in words if history[len(history) - len(word) + 1 :] == word[:-1]]


def chances(options: Mapping[str, Any], logits: Floats) -> Floats:
    """In each row, how likely each token is to be drawn."""
    temperature = options.get("temperature", 1.0)
    top_k = options.get("top_k") or logits.shape[1]
    if temperature == 0 or not options.keys() & {"top_k", "top_p", "temperature"}:
        temperature, top_k = 1.0, 1
    order = np.argsort(-logits, axis=1)
    ranked = np.take_along_axis(logits, order, axis=1)
    weights = np.exp((ranked - ranked[:, :1]) / temperature)
    weights[weights < options.get("min_p", 0)] = 0
    weights[:, top_k:] = 0
    mass_before = (weights.cumsum(axis=1) - weights) / weights.sum(axis=1, keepdims=True)
    weights[mass_before > options.get("top_p", 1.0)] = 0
    np.put_along_axis(ranked, order, weights / weights.sum(axis=1, keepdims=True), axis=1)
    return ranked


def allowed(
    request: Request, tokens: Sequence[int], logits: Floats, tolerance: float
) -> NDArray[np.bool_]:
    """In each row, the tokens that may be drawn, or are within `tolerance` of one that may."""
    logits = adjusted(request, tokens, logits)
    options = dict(request.sampling)
    if "top_p" in options:
        options["top_p"] += TOP_P_SLACK
    if "min_p" in options:  # its threshold lies between tokens, and rounding can lift one over it
        options["min_p"] *= np.exp(-tolerance / (options.get("temperature") or 1.0))
    lowest = np.where(chances(options, logits) > 0, logits, np.inf).min(axis=1, keepdims=True)
    return np.asarray(logits >= lowest - tolerance)


def assert_obeys(request: Request, tokens: list[int], logits: Floats, tolerance: float) -> None:
    """Each of the `drawn_tokens` is allowed, and they end where they should."""
    if outside := [token for token in tokens if not 0 <= token < logits.shape[1]]:
        raise CheckFailed("wrong-token", f"token {outside[0]} is not in the vocabulary")
    rows = allowed(request, tokens, logits, tolerance)
    for position, (token, row) in enumerate(zip(tokens, rows, strict=True)):
        if not row[token]:
            some = np.flatnonzero(row)[:8].tolist()
            message = f"token {position} of {tokens} is not allowed. Some that are: {some}"
            raise CheckFailed("wrong-token", message)
    assert_ends_properly(Output(0, tokens), request.max_tokens, request.stop_words, request.end_id)


def assert_has_effect(
    request: Request, without: Request, tokens: list[int], logits: Floats, tolerance: float
) -> None:
    """As `assert_obeys`, but with a signature of its own where the option was plainly ignored."""
    try:
        assert_obeys(request, tokens, logits, tolerance)
    except CheckFailed as failure:
        for other in (without, replace(request, sampling={})):
            if _obeys(other, tokens, logits, tolerance):
                message = f"the output is what it would be without the option: {failure}"
                raise CheckFailed("option-ignored", message) from None
        raise


def _obeys(request: Request, tokens: list[int], logits: Floats, tolerance: float) -> bool:
    try:
        assert_obeys(request, tokens, logits, tolerance)
    except CheckFailed:
        return False
    return True


def chance_without(
    request: Request, without: Request, tokens: list[int], logits: Floats, tolerance: float
) -> float:
    """How likely a runtime that ignores the option would have been to pass, along these tokens."""
    if len(tokens) < without.max_tokens and not has_stopped(without, tokens):
        return 0.0
    draws = chances(without.sampling, adjusted(without, tokens, logits))
    passing = np.where(allowed(request, tokens, logits, tolerance), draws, 0)
    return float(passing.sum(axis=1).prod())


def assert_finish_fits(request: Request, output: Output) -> None:
    """The finish reason fits the tokens. A stop word at `max_tokens` may give either reason."""
    tokens = drawn_tokens(request, output)
    reasons = ["stop"] if has_stopped(request, tokens) else []
    if len(tokens) == request.max_tokens:
        reasons.append("length")
    assert_finish([output], *reasons)


def with_sampling(request: Request, **options: Any) -> Request:
    return replace(request, sampling={**request.sampling, **options})
