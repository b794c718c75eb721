"""Bodies of requests to `trtllm-serve`."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from trtllm_gate.testkit.clients.server.answers import Answer
from trtllm_gate.testkit.outcomes import fail, refused
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.setups import using

if TYPE_CHECKING:
    from trtllm_gate.testkit.clients.server.connection import Server

GREEDY = {"temperature": 0}
WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}
each_endpoint = pytest.mark.parametrize(
    "make",
    [using("completions", value=sentence), using("chat", value=conversation)],
    ids=["text", "chat"],
)


def body(prompt: Any, max_tokens: int, stream: bool = False, **options: Any) -> dict[str, Any]:
    """A greedy request, unless `top_k` is given. A stream ends with its usage."""
    is_chat = isinstance(prompt, list) and any(isinstance(each, dict) for each in prompt)
    return {
        "messages" if is_chat else "prompt": prompt,
        "max_tokens": max_tokens,
        **({} if "top_k" in options else GREEDY),
        **(WITH_USAGE if stream else {}),
        **options,
    }


def body_of_tokens(
    make: Callable[[int], Any], tokens: list[int], max_tokens: int, **options: Any
) -> dict[str, Any]:
    """For the endpoint that `make` is for. In a chat, the tokens take the place of the messages."""
    if make is conversation:
        return body(make(0), max_tokens, prompt_token_ids=tokens, **options)
    return body(tokens, max_tokens, **options)


def end_if_refused(server: "Server", answer: Answer, *phrases: str) -> None:
    """End the test as `refused` if it got a 4xx with one of these phrases, and the server is well.

    Upstream answers most of its own errors with 400 too, so the status alone is no refusal.
    """
    words = "|".join(map(re.escape, phrases))
    if answer.is_refusal and phrases and re.search(rf"\b({words})\b", answer.error or ""):
        if error := server.ask(**body([5, 6, 7], 2)).error:
            fail("server-down", f"after the refusal {answer.error!r}, a request fails: {error}")
        refused(f"this release's server refuses it: {str(answer.error)[:200]}")


NO_SAMPLES = "Multiple response is not supported"
