"""Turning a `Request` into the `LLM` class's `SamplingParams`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.data import assign
from trtllm_gate.testkit.clients.request import Request


def sampling_params(llm: Any, request: Request, unused_end_id: int) -> Any:
    """Upstream's own parameters. With no tokenizer they need an end id, even an ignored one."""
    from tensorrt_llm import SamplingParams

    from trtllm_gate.testkit import compat

    keywords: dict[str, Any] = {"max_tokens": request.max_tokens, "n": request.n}
    if request.end_id is not None:
        keywords["end_id"] = request.end_id
    elif isinstance(request.prompt, list):
        # `ignore_eos` drops stop words in 1.3, and 1.0 pads drafts with the end id, then -1.
        drafts = getattr(llm.args, "backend", None) == "pytorch" and llm.args.speculative_config
        keywords |= {"end_id": unused_end_id, "ignore_eos": not (request.stop_words or drafts)}
    if request.logits:
        keywords["return_generation_logits"] = True
    if request.log_probs:
        keywords |= compat.with_log_probs()
    if request.beams > 1:
        keywords |= {"use_beam_search": True, "best_of": request.beams}
    if request.stop_words:
        keywords |= _words("stop", request.stop_words) | {"include_stop_str_in_output": True}
    if request.bad_words:
        keywords |= _words("bad", request.bad_words)
    if request.bias is not None:
        keywords["embedding_bias"] = request.bias
    params = log.new(SamplingParams, **keywords | dict(request.sampling))
    for name, words in (("stop", request.stop_words), ("bad", request.bad_words)):
        if phrases := _phrases(words):
            assign(params, f"_{name}_word_ids", phrases)  # what a tokenizer would make of them
    return params


def _words(name: str, words: Sequence[Sequence[int]]) -> dict[str, Any]:
    """Single tokens have a keyword of their own. Longer words must be given as text."""
    return {
        f"{name}_token_ids": [word[0] for word in words if len(word) == 1],
        name: [str(phrase) for phrase in _phrases(words)] or None,
    }


def _phrases(words: Sequence[Sequence[int]]) -> list[list[int]]:
    return [list(word) for word in words if len(word) > 1]


class _SpeltIds:
    """A tokenizer for the phrases of `sampling_params`, which are spelt like "[5, 6]"."""

    def encode(self, text: str, **_: Any) -> Any:
        return json.loads(text)

    def decode(self, tokens: list[int], **_: Any) -> str:
        return ""


@contextmanager
def able_to_encode(llm: Any, params: Any) -> Iterator[None]:
    """Lend the `LLM` a tokenizer. Before 1.0 it encodes `stop` and `bad` even if it has none."""
    if not (hasattr(params, "setup") and (params.stop or params.bad) and llm.tokenizer is None):
        yield
        return
    llm._tokenizer = _SpeltIds()
    try:
        yield
    finally:
        llm._tokenizer = None
