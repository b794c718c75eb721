"""The oracle for a private request: the tokens that the model reads, and those that may follow."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.options import adjusted
from trtllm_gate.testkit.checks.tokens import Floats
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.replay.exchange import Exchange, Said
from trtllm_gate.testkit.replay.prompts import readings_of
from trtllm_gate.testkit.replay.shortening import Body, is_predictable, token_limit, top_k_of

_MOST_CHOICES, _MOST_STEPS = 2, 300
_PENALTIES = ("presence_penalty", "frequency_penalty", "repetition_penalty")
# Parsers trim white space and drop their markers, and a stream holds back half a character.
_UNSEEN = re.compile(r"</?think>|[\s\ufffd]")


class ReplayOracle:
    """With no `reference`, as for a large real model, it knows only the prompt's tokens."""

    def __init__(self, tokenizer: Any, template: str | None, reference: Any, tolerance: float):
        self.tokenizer, self._template = tokenizer, template
        self.reference, self.tolerance = reference, tolerance
        self._searches: dict[str, _Search] = {}  # each request is sent in several ways

    def assert_answer(self, exchange: Exchange) -> None:
        body, usage = exchange.body, exchange.usage
        prompts, is_sure = readings_of(exchange.endpoint, body, self.tokenizer, self._template)
        if usage:
            counted = [prompt for prompt in prompts if len(prompt) == usage["prompt_tokens"]]
            if is_sure and not counted:
                message = f"prompt_tokens is {usage['prompt_tokens']}, not {len(prompts[0])}"
                raise CheckFailed("wrong-prompt", message)
            prompts = counted
        if prompts and (is_sure or usage) and self._can_judge(exchange):
            for index, said in list(exchange.choices.items())[:_MOST_CHOICES]:
                if said.finish == "length" and not said.called:
                    self._assert_said(prompts[0], body, index, said)

    def _can_judge(self, exchange: Exchange) -> bool:
        body = exchange.body
        is_free = (body.get("response_format") or {}).get("type", "text") == "text"
        is_shown = not body.get("echo") and body.get("detokenize") is not False
        is_near = self.reference is not None and np.isfinite(self.tolerance)
        return bool(is_near and is_predictable(body) and is_free and is_shown)

    def _assert_said(self, prompt: list[int], body: Body, index: int, said: Said) -> None:
        search = self._search(prompt, body)
        if (values := search.log_probs_behind(said.text)) is None:
            plain = self._search(prompt, {"top_k": top_k_of(body), "max_tokens": token_limit(body)})
            if plain is not search and plain.log_probs_behind(said.text) is not None:
                message = f"choice {index} is the text without the request's penalties and bias"
                raise CheckFailed("option-ignored", message)
            raise CheckFailed("wrong-text", f"the model cannot have written choice {index}")
        # Releases differ in whether a log probability comes before or after sampling's changes.
        if search.is_plain and len(values) == len(said.log_probs) > 0:
            error = np.abs(np.subtract(values, said.log_probs)).max()
            if not error <= self.tolerance:
                message = f"the log probabilities of choice {index} are off by {error:.2f}"
                raise CheckFailed("wrong-log-probs", message)

    def _search(self, prompt: list[int], body: Body) -> "_Search":
        penalties = {name: float(body[name]) for name in _PENALTIES if body.get(name)}
        bias = {int(token): value for token, value in (body.get("logit_bias") or {}).items()}
        request = Request(prompt, token_limit(body), sampling=penalties)
        key = repr((prompt, request.max_tokens, penalties, bias, top_k_of(body)))
        if key not in self._searches:
            self._searches[key] = _Search(self, request, bias, top_k_of(body))
        return self._searches[key]


class _Search:
    """Looks for right tokens that decode to a text, since a chat's answer shows only the text."""

    def __init__(self, oracle: ReplayOracle, request: Request, bias: dict[int, float], top_k: int):
        self._oracle, self._request, self._bias, self._top_k = oracle, request, bias, top_k
        self._next: dict[tuple[int, ...], dict[int, float]] = {}
        self.is_plain = top_k == 1 and not (bias or request.sampling)

    def log_probs_behind(self, text: str) -> list[float] | None:
        """Those of the tokens that it finds. None if there are none, and [] if it gives up."""
        wanted = _UNSEEN.sub("", text)
        waiting: list[tuple[int, ...]] = [()]
        for _ in range(_MOST_STEPS):
            if not waiting:
                return None
            tokens = waiting.pop()
            if len(tokens) == self._request.max_tokens:
                if self._seen(tokens) == wanted:
                    return [self._next[tokens[:at]][token] for at, token in enumerate(tokens)]
                continue
            if tokens not in self._next:
                self._look_ahead(tokens, text)
            longer = [(*tokens, token) for token in reversed(self._next[tokens])]
            waiting += [each for each in longer if wanted.startswith(self._seen(each))]
        return []

    def _seen(self, tokens: tuple[int, ...]) -> str:
        return _UNSEEN.sub("", self._decoded(tokens))

    def _decoded(self, tokens: tuple[int, ...]) -> str:
        return str(self._oracle.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def _look_ahead(self, tokens: tuple[int, ...], text: str) -> None:
        """One pass of the model scores the usual spelling of all the rest of the text."""
        rest, guess = text.removeprefix(self._decoded(tokens)), []
        with suppress(TypeError):  # half a character cannot be encoded
            guess = self._oracle.tokenizer.encode(rest, add_special_tokens=False)
        output = [*tokens, *guess, 0][: self._request.max_tokens]
        logits = self._oracle.reference.logits(self._request.prompt, output)
        biased = logits.copy()
        biased[:, list(self._bias)] += list(self._bias.values())
        rows = adjusted(self._request, output, biased)
        for at in range(len(tokens), len(output)):
            self._next[tuple(output[:at])] = self._candidates(rows[at], logits[at])

    def _candidates(self, row: Floats, logits: Floats) -> dict[int, float]:
        """The tokens that may be drawn, the best first, with their log probabilities."""
        cutoff = np.partition(row, -self._top_k)[-self._top_k] - self._oracle.tolerance
        tokens = sorted(np.flatnonzero(row >= cutoff).tolist(), key=lambda token: -row[token])
        total = logits.max() + np.log(np.exp(logits - logits.max()).sum())
        return {token: float(logits[token] - total) for token in tokens}
