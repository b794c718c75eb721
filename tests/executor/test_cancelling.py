"""Cancelling a request in each phase. test_lifecycle.py has the neighbours of a running one."""

import pytest

from fixtures.setups.executor import llama_defaults
from fixtures.setups.groups import CHUNKING
from fixtures.setups.llm import defaults, pytorch, tensorrt
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.outputs import assert_finish, assert_outputs
from trtllm_gate.testkit.checks.scenario import assert_well_timed
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.requirements import require_cancelling
from trtllm_gate.testkit.scenarios.values import MAX_TOKENS, TOP_K
from trtllm_gate.testkit.setups import on

CLIENTS = (llama_defaults, tensorrt, pytorch, defaults)


@pytest.fixture(autouse=True)
def can_cancel(client):
    require_cancelling(client)


@on(*CLIENTS)
def test_at_once_and_twice(client, oracle):
    requests = [Request(prompt(oracle.model, 20, 70 + i), 12, streaming=True) for i in range(3)]
    with assert_gives_blocks_back(client):
        replies = client.send(requests)
        client.cancel(replies[1])
        client.cancel(replies[1])
        client.finish()
        oracle.unrecorded().assert_answers(requests, replies)


@on(*CLIENTS)
def test_after_its_end(client, oracle):
    """The cancellation must not fall on the request that has taken over its slot."""
    short = Request(prompt(oracle.model, 9, seed=0), max_tokens=1, streaming=True)
    later = Request(prompt(oracle.model, 9, seed=1), max_tokens=MAX_TOKENS)
    (ended,) = client.send([short])
    while not ended.done:
        client.receive()
    replies = client.send([later])
    client.cancel(ended)
    client.finish()
    oracle.assert_answers([later], replies)


@on(llama_defaults, tensorrt, pytorch)
def test_while_it_is_queued(client, oracle, earlier_tries):
    """Its caller waits for a final response, so it must get one."""
    tokens, slots = prompt(oracle.model, 2, seed=0), client.max_batch_size
    waiting = Request(tokens, 10, n=slots, sampling=TOP_K)
    length = 60 if earlier_tries() else 10  # on a fast runtime, both may be over too soon
    running = Request(tokens, length, n=slots, streaming=True, sampling=TOP_K)
    with assert_gives_blocks_back(client):
        replies = client.send([running, waiting])
        client.cancel(replies[1])
        client.finish()
        oracle.assert_answers([running, waiting], replies)
    cut_short = all(len(each.tokens) < 10 for each in replies[1].outputs)
    assert_well_timed(cut_short, "the cancellation arrives in time")
    if not replies[1].done:
        fail("no-final-response", "a request that was cancelled in the queue hangs")


@pytest.mark.parametrize("n", [1, 3], ids="n{}".format)
@on(pytorch)
def test_its_finish_reason_says_so(client, model, n):
    request = Request(prompt(model, 20, seed=73), 300, n, streaming=True, sampling=TOP_K)
    (reply,) = client.send([request])
    client.wait_for_tokens(reply)
    client.cancel(reply)
    client.finish()
    in_time = all(len(output.tokens) < 300 for output in assert_outputs(reply, n))
    assert_well_timed(in_time, "the cancellation arrives in time")
    assert_finish(reply.outputs, "cancelled")


@on(*CHUNKING)
@pytest.mark.about("chunks", "reuse")
def test_between_chunks_of_its_prompt(client, oracle, earlier_tries):
    """Only what was computed may be reused: https://github.com/NVIDIA/TensorRT-LLM/pull/12673"""
    untouched = Request(prompt(oracle.model, 490, seed=12672), MAX_TOKENS)
    oracle.assert_answers([untouched], [client.ask(untouched)])
    tokens = prompt(oracle.model, 490, seed=12673 + earlier_tries())
    request = Request(tokens, MAX_TOKENS, streaming=True)
    (reply,) = client.send([request])
    client.cancel(reply)
    client.finish()
    in_time = reply.done and not assert_outputs(reply)[0].tokens
    assert_well_timed(in_time, "a request is cancelled before its first token")
    with renaming("wrong-token", to="wrong-from-unread-chunks"):
        oracle.unrecorded().assert_answers([request], [client.ask(request)])
