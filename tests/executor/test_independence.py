"""A result does not depend on neighbours, on the slot, on the order, or on what ran before."""

import pytest

from fixtures.executor import generate, text_request
from fixtures.llama import HOT, llama, llama_defaults
from fixtures.setups import on
from trtllm_gate.testkit.checks.outputs import assert_outputs, assert_tokens
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.models.inputs import prompt

pytestmark = on(llama, llama_defaults)


@pytest.mark.parametrize("place", [0, 15, 31, 45], ids=["first", "middle", "last", "queued"])
def test_a_greedy_request_among_hot_ones(executor, oracle, place):
    """The others have settings that would show in it: they sample, and end on its tokens."""
    tokens, expected = oracle.clear_case(40, length=8)
    requests = [
        text_request(prompt(oracle.model, 3 + i, i), 2 + i % 9, sampling=HOT, end_id=expected[2])
        for i in range(48)
    ]
    requests[place] = text_request(tokens, len(expected))
    replies, steps = generate(executor, requests)
    assert_tokens(assert_outputs(replies[place])[0], expected)
    mixed = any(step.starting and step.generating for step in steps)
    assert_happened(mixed, "requests start while others generate")


def test_the_order_of_requests(executor, oracle):
    cases = [oracle.clear_case(prompt_length, length=8) for prompt_length in (12, 40, 3, 65)]
    for order in (cases, cases[::-1]):
        replies, _ = generate(executor, [text_request(tokens, 8) for tokens, _ in order])
        for (_, expected), reply in zip(order, replies, strict=True):
            assert_tokens(assert_outputs(reply)[0], expected)
