"""A result does not depend on neighbours, on the slot, on the order, or on what ran before."""

import pytest

from fixtures.setups.groups import EVERY_CLIENT
from fixtures.setups.server import served
from trtllm_gate.testkit.checks.outputs import assert_outputs, assert_tokens
from trtllm_gate.testkit.checks.scenario import assert_joined_a_batch, assert_shared_a_step
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.values import HOT
from trtllm_gate.testkit.setups import on

pytestmark = on(*EVERY_CLIENT, served)


@pytest.mark.parametrize("place", [0, 15, 31, 38], ids=["first", "middle", "last", "queued"])
def test_a_greedy_request_among_hot_ones(client, oracle, place):
    """The others have settings that would show in it: they sample, and end on its tokens."""
    tokens, expected = oracle.clear_case(40, length=8)
    requests = [
        Request(prompt(oracle.model, 3 + i % 7, i), 2 + i % 5, end_id=expected[2], sampling=HOT)
        for i in range(40)
    ]
    requests[place] = Request(tokens, len(expected))
    client.steps()
    assert_tokens(assert_outputs(client.generate(requests)[place])[0], expected)
    if client.has_steps:
        assert_shared_a_step(client.steps(), 2)


def test_the_order_of_requests(client, oracle):
    cases = [oracle.clear_case(prompt_length, length=8) for prompt_length in (12, 40, 3, 65)]
    for order in (cases, cases[::-1]):
        replies = client.generate([Request(tokens, 8) for tokens, _ in order])
        for (_, expected), reply in zip(order, replies, strict=True):
            assert_tokens(assert_outputs(reply)[0], expected)


def test_requests_that_join_a_running_batch(client, oracle):
    """Each arrives when the first has another token. They end in turn, and free their slots."""
    requests = [Request(prompt(oracle.model, 9, seed=0), 24, streaming=True)]
    requests += [Request(prompt(oracle.model, 5 + 9 * i, i), 2 + i % 4) for i in range(8)]
    client.steps()
    replies = client.send(requests[:1])
    for count, request in enumerate(requests[1:], start=1):
        client.wait_for_tokens(replies[0], count)
        replies += client.send([request])
    client.finish()
    oracle.unrecorded().assert_answers(requests, replies)
    if client.has_steps:
        assert_joined_a_batch(client.steps())
