"""n > 1 through the `LLM` class, on both backends.

https://github.com/NVIDIA/TensorRT-LLM/issues/6204
"""

import pytest

from fixtures.setups.llm import pytorch, tensorrt
from trtllm_gate.testkit.checks.outputs import (
    assert_all_different,
    assert_complete,
    assert_finish,
    assert_outputs,
    assert_stops_at,
    assert_tokens,
)
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.requirements import require_cancelling
from trtllm_gate.testkit.scenarios.values import HOT, MAX_TOKENS, TOP_K
from trtllm_gate.testkit.setups import on

each_n = pytest.mark.parametrize("n", [1, 2, 4, 32], ids="n{}".format)
on_both = on(tensorrt, pytorch)


@each_n
@on_both
@pytest.mark.usefixtures("allow_greedy_n")
def test_greedy_outputs_are_equal(client, oracle, n):
    cases = [oracle.clear_case(prompt_length, length=8) for prompt_length in (12, 40)]
    replies = client.generate([Request(tokens, 8, n) for tokens, _ in cases])
    for (_, expected), reply in zip(cases, replies, strict=True):
        for output in assert_complete(reply, 8, n):
            assert_tokens(output, expected)


@each_n
@on_both
def test_hot_outputs_differ(client, model, n):
    prompts = [prompt(model, length, seed=0) for length in (12, 40)]
    for reply in client.generate([Request(each, MAX_TOKENS, n, sampling=HOT) for each in prompts]):
        assert_all_different(assert_complete(reply, MAX_TOKENS, n))


@pytest.mark.parametrize(
    "sampling",
    [{"top_k": 3, "temperature": 5.0}, {"top_p": 0.6, "temperature": 0.5}],
    ids=["top_k", "top_p"],
)
@on_both
def test_samples_lie_in_the_allowed_set(client, oracle, sampling):
    tokens = prompt(oracle.model, 20, seed=0)
    reply = client.ask(Request(tokens, MAX_TOKENS, n=8, sampling=sampling))
    for output in assert_complete(reply, MAX_TOKENS, 8):
        oracle.assert_sampled(tokens, output, **sampling)
    assert_happened(len({tuple(output.tokens) for output in reply.outputs}) > 1, "samples differ")


@pytest.mark.smoke
@on_both
def test_different_n_in_one_batch(client, oracle):
    cases = [(prompt(oracle.model, 10 * n, seed=n), n, 6 + 3 * n) for n in (3, 1, 5, 2)]
    requests = [Request(tokens, max_tokens, n, sampling=TOP_K) for tokens, n, max_tokens in cases]
    oracle.assert_answers(requests, client.generate(requests))


@on_both
def test_streamed_outputs_only_grow(client, oracle):
    """The client itself fails the test if a response changes a token that it has sent before."""
    request = Request(prompt(oracle.model, 20, seed=0), 24, n=3, streaming=True, sampling=TOP_K)
    reply = client.ask(request)
    oracle.assert_answers([request], [reply])
    assert_happened(all(len(each.chunks) > 1 for each in reply.outputs), "tokens arrive in parts")


@on_both
def test_abort_ends_every_child(client, oracle):
    """It waits for the first token, since a request that is aborted while queued gets no answer."""
    require_cancelling(client)
    request = Request(prompt(oracle.model, 20, seed=0), 480, n=2, streaming=True, sampling=TOP_K)
    for _ in range(5):  # the request may be over before the abort arrives
        (reply,) = client.send([request])
        client.wait_for_tokens(reply)
        client.cancel(reply)
        client.finish()
        if stopped := all(len(output.tokens) < 480 for output in assert_outputs(reply, 2)):
            break
    assert stopped, "in five tries, an abort never ended both outputs early"
    oracle.assert_answers([request], [reply])


@on(tensorrt)
def test_a_seed_decides_the_samples(client, model):
    """PyTorch's default sampler has no seed per request."""
    tokens = prompt(model, 20, seed=0)
    requests = [Request(tokens, MAX_TOKENS, n=2, sampling=HOT | {"seed": s}) for s in (7, 100, 7)]
    first, other, again = (assert_outputs(client.ask(request), 2) for request in requests)
    assert_all_different(first + other)
    for output, repeated in zip(first, again, strict=True):
        assert_tokens(repeated, output.tokens)


@pytest.mark.parametrize("option", ["end_id", "stop_token_ids"])
@on_both
@pytest.mark.usefixtures("allow_greedy_n")
def test_every_child_stops(client, oracle, option):
    """Without `ignore_eos`, which in 1.3 also drops the stop ids."""
    tokens, expected = oracle.clear_case(12, length=8)
    stop = {"end_id": expected[4], "stop_token_ids": [expected[4]]}[option]
    request = Request(tokens, 32, n=3, end_id=oracle.model.end_id, sampling={option: stop})
    for output in assert_outputs(client.ask(request), 3):
        assert_stops_at(output, expected[:4], last=[expected[4]])


@on_both
def test_every_child_has_a_finish_reason(client, model):
    reply = client.ask(Request(prompt(model, 12, seed=0), MAX_TOKENS, n=3, sampling=TOP_K))
    assert_finish(assert_outputs(reply, 3), "length")
