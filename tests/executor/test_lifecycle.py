"""However a request ends, it gets one final response, and gives its blocks back."""

from dataclasses import replace

import pytest

from fixtures.setups.common import EXTENDED
from fixtures.setups.executor import POOL_TOKENS, llama, llama_defaults
from fixtures.setups.groups import EVERY_CLIENT, LIMITED, SEQUENCE_LIMIT
from fixtures.setups.llm import defaults, pytorch, tensorrt
from fixtures.setups.ngram import ngram
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.outputs import (
    assert_complete,
    assert_finish,
    assert_outputs,
    assert_tokens,
)
from trtllm_gate.testkit.checks.refusals import assert_refused_alone
from trtllm_gate.testkit.checks.scenario import assert_pool_holds
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back, idle_step
from trtllm_gate.testkit.scenarios.requirements import require_cancelling
from trtllm_gate.testkit.scenarios.values import MAX_TOKENS, TOP_K
from trtllm_gate.testkit.setups import on


@on(*EVERY_CLIENT, ngram)
def test_finished_requests_leave_nothing_behind(client, oracle):
    count = min(client.max_batch_size, 36) // 3 + 2
    requests = [
        Request(prompt(oracle.model, 28, i), 2 + i % 7, n=3, sampling=TOP_K) for i in range(count)
    ]
    with assert_gives_blocks_back(client):
        oracle.assert_answers(requests, client.generate(requests))


@on(llama, llama_defaults, tensorrt, pytorch)
def test_the_pool_is_no_larger_than_was_asked_for(client):
    if not client.has_steps:
        unsupported("this release's LLM class has no statistics")
    assert_pool_holds(idle_step(client), POOL_TOKENS)


@on(llama, *LIMITED)
def test_a_refused_request_harms_nobody(client, oracle):
    lengths = (30, SEQUENCE_LIMIT + 88, 40)
    requests = [Request(prompt(oracle.model, length, 0), MAX_TOKENS) for length in lengths]
    with assert_gives_blocks_back(client):
        replies = client.generate(requests)
        oracle.assert_answers(requests[::2], replies[::2])
        assert_refused_alone(client, replies[1])


@on(llama, llama_defaults, replace(pytorch, marks=EXTENDED))
def test_max_tokens_beyond_the_engines_limit_is_cut(client, oracle):
    """The LLM class on engines refuses such a request instead.

    PyTorch's case is extended, since on 1.0 it dies of the same bug as in the test above.
    """
    tokens = prompt(oracle.model, 500, seed=0)
    (reply,) = client.generate([Request(tokens, max_tokens=100)])
    oracle.assert_greedy(tokens, assert_complete(reply, SEQUENCE_LIMIT - 500)[0])


@on(*EVERY_CLIENT, ngram)
@pytest.mark.parametrize("n", [1, 3], ids="n{}".format)
def test_cancelling_ends_that_request_alone(client, oracle, n):
    require_cancelling(client)
    tokens = prompt(oracle.model, 20, seed=0)
    requests = [
        Request(tokens, 300, n, streaming=True, sampling=TOP_K),
        Request(tokens, max_tokens=12),
    ]
    with assert_gives_blocks_back(client):
        for _ in range(5):  # the request may be over before the cancellation arrives
            doomed, neighbour = client.send(requests)
            client.wait_for_tokens(doomed)
            client.cancel(doomed)
            client.finish()
            oracle.unrecorded().assert_answers(requests, [doomed, neighbour])
            if stopped := all(len(output.tokens) < 300 for output in doomed.outputs):
                break
    assert stopped, "in five tries, cancelling never ended every output early"


@pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streaming"])
@on(llama_defaults, tensorrt, pytorch, defaults, ngram)
def test_each_way_of_ending_in_one_batch(client, oracle, streaming):
    """The same prompt five times. Each request ends in its own way, and at its own step."""
    tokens, expected = oracle.clear_case(12, length=8)
    plain = Request(tokens, 8, streaming=streaming)
    cases = [
        (replace(plain, max_tokens=1), expected[:1], "length"),
        (replace(plain, stop_words=[expected[2:4]]), expected[:4], "stop"),
        (plain, expected, "length"),
        (replace(plain, stop_words=[expected[:1]]), expected[:1], "stop"),
        (replace(plain, stop_words=[expected[5:3:-1], expected[4:7]]), expected[:7], "stop"),
    ]
    replies = client.generate([request for request, _, _ in cases])
    for (_, right, reason), reply in zip(cases, replies, strict=True):
        with go_on():
            assert_tokens(assert_outputs(reply)[0], right)
            assert_finish(reply.outputs, reason)
