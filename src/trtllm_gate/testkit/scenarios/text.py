"""Prompts of text, and requests for it."""

from random import Random
from typing import Any

from tensorrt_llm import llmapi

from trtllm_gate.testkit.checks.guides import Guide
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.tokenizer import WORDS


def guided(guide: Guide) -> dict[str, Any]:
    """The keyword of `SamplingParams` that makes an output follow this guide."""
    return {"guided_decoding": llmapi.GuidedDecodingParams(**{guide.kind: guide.source})}


def write(
    client: Client,
    prompt: str,
    max_tokens: int,
    stream: bool = False,
    *,
    n: int = 1,
    **sampling: Any,
) -> list[Output]:
    """Send a text to the `LLM` class. Gives its outputs."""
    request = Request(prompt, max_tokens, n, streaming=stream, sampling=sampling)
    return assert_outputs(client.ask(request), n)


def sentence(seed: int, words: int = 5) -> str:
    """A random text that the tiny tokenizer knows."""
    return " ".join(Random(seed).choices([*WORDS, "café", "日本", "🙂"], k=words))


def conversation(seed: int) -> list[dict[str, str]]:
    """The messages of a random chat."""
    roles = ("system", "user", "assistant", "user")
    return [{"role": role, "content": sentence(4 * seed + i, 2)} for i, role in enumerate(roles)]
