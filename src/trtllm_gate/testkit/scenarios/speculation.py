"""What the tests of every kind of speculation on a `client` share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.oracles.text import TextOracle

each_ending = pytest.mark.parametrize("kind", ["max-tokens", "end-id", "stop-token", "stop-word"])


def assert_streams_greedily(
    client: Client, oracle: TextOracle, prompts: Sequence[list[int]], max_tokens: int
) -> list[Output]:
    requests = [Request(tokens, max_tokens, streaming=True) for tokens in prompts]
    replies = client.generate(requests)
    oracle.assert_answers(requests, replies)
    return [reply.outputs[0] for reply in replies]


def endings(
    request: Request, expected: list[int], kind: str
) -> Iterator[tuple[Request, list[int]]]:
    """A request that ends at each position in turn, and the tokens that it must give."""
    for last in range(2, len(expected) - 1):
        by_kind: dict[str, dict[str, Any]] = {
            "max-tokens": {"max_tokens": last + 1},
            "end-id": {"end_id": expected[last]},
            "stop-token": {"stop_words": [[expected[last]]]},
            "stop-word": {"stop_words": [expected[last - 2 : last + 1]]},
        }
        yield replace(request, **by_kind[kind]), expected[: last + 1]
