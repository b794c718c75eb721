"""Bodies of requests to `trtllm-serve`."""

from collections.abc import Callable
from typing import Any

import pytest

from trtllm_gate.testkit.clients.server.answers import Answer
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.setups import using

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


def unless_unsupported(answer: Answer, *phrases: str) -> Answer:
    """For what an older release refuses in so many words. To lose it later is still a finding."""
    if answer.status == 400 and any(phrase in (answer.error or "") for phrase in phrases):
        unsupported(f"this release's server refuses it: {str(answer.error)[:200]}")
    return answer


NO_SAMPLES = "Multiple response is not supported"
