"""However a request ends, it gets one final response, and gives its blocks back."""

import pytest

from fixtures.executor import Exchange, generate, last_step, text_request
from fixtures.llama import MAX_TOKENS, POOL_TOKENS, llama, llama_defaults
from fixtures.setups import on
from trtllm_gate.testkit.checks.outputs import assert_complete, assert_outputs, assert_refused
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_no_leak, assert_pool_holds
from trtllm_gate.testkit.models.inputs import prompt

pytestmark = on(llama, llama_defaults)


def idle(executor):
    return last_step(executor, text_request([5, 6, 7], max_tokens=1))


def test_finished_requests_leave_nothing_behind(executor, model):
    before = idle(executor)
    sampling = {"num_return_sequences": 3, "top_k": 4}
    requests = [text_request(prompt(model, 50, i), 5 + i, sampling=sampling) for i in range(14)]
    replies, steps = generate(executor, requests)
    for i, reply in enumerate(replies):
        assert_complete(reply, 5 + i, n=3)
    assert_happened(any(step.queued for step in steps), "requests wait for a slot")
    assert_no_leak(before, idle(executor))
    assert_pool_holds(before, POOL_TOKENS)


def test_a_refused_request_harms_nobody(executor, oracle):
    before = idle(executor)
    prompts = [prompt(oracle.model, length, seed=0) for length in (30, 600, 40)]  # the limit is 511
    replies, _ = generate(executor, [text_request(tokens, MAX_TOKENS) for tokens in prompts])
    assert_refused(replies[1])
    for tokens, reply in zip(prompts[::2], replies[::2], strict=True):
        oracle.assert_greedy(tokens, assert_complete(reply, MAX_TOKENS)[0])
    assert_no_leak(before, idle(executor))


def test_max_tokens_beyond_the_engines_limit_is_cut(executor, oracle):
    tokens = prompt(oracle.model, 500, seed=0)
    (reply,), _ = generate(executor, [text_request(tokens, max_tokens=100)])
    oracle.assert_greedy(tokens, assert_complete(reply, 512 - 500)[0])


@pytest.mark.parametrize("n", [1, 3], ids="n{}".format)
def test_cancelling_ends_that_request_alone(executor, oracle, n):
    before = idle(executor)
    tokens, sampling = prompt(oracle.model, 20, seed=0), {"num_return_sequences": n, "top_k": 4}
    for _ in range(5):  # the request may be over before the cancellation arrives
        exchange = Exchange(executor)
        doomed = text_request(tokens, 480, streaming=True, sampling=sampling)
        doomed_id, _ = exchange.send([doomed, text_request(tokens, max_tokens=60)])
        exchange.receive()
        executor.cancel_request(doomed_id)
        cancelled, neighbour = exchange.finish()
        oracle.assert_greedy(tokens, assert_complete(neighbour, 60)[0])
        if stopped := all(len(output.tokens) < 480 for output in assert_outputs(cancelled, n)):
            break
    assert stopped, "in five tries, cancelling never ended every output early"
    assert_no_leak(before, idle(executor))
