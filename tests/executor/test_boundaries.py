"""Sizes on both sides of each point at which upstream takes another path.

Those are the ends of a cache block, a step's budget of tokens, the batch size, and the sequence
limit. Batches drain unevenly, so that they pass through each size that has a CUDA graph.
"""

from dataclasses import replace

import pytest

from fixtures.setups.common import EXTENDED
from fixtures.setups.executor import llama_defaults, short_steps
from fixtures.setups.groups import CHUNKING, LIMITED, SEQUENCE_LIMIT
from fixtures.setups.llm import defaults, pytorch, tensorrt
from fixtures.setups.ngram import ngram
from fixtures.setups.server import served
from trtllm_gate.testkit.checks.refusals import assert_refused_alone
from trtllm_gate.testkit.checks.scenario import assert_joined_a_batch, assert_shared_a_step
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.requirements import require_cancelling
from trtllm_gate.testkit.scenarios.values import BLOCK, TOP_K
from trtllm_gate.testkit.setups import on

CLIENTS = (llama_defaults, tensorrt, pytorch, defaults, served)
around = pytest.mark.parametrize("offset", [-1, 0, 1], ids=["below", "at", "above"])


@pytest.mark.parametrize("size", [2, BLOCK, 2 * BLOCK, 4 * BLOCK, 8 * BLOCK])
@on(*CLIENTS, short_steps, ngram)
@pytest.mark.about("chunks")
def test_prompt_lengths(client, oracle, size):
    """Alone, and then together. On some setups 128 is the budget, and 256 is two chunks."""
    lengths = (size - 1, size, size + 1)
    alone = [Request(prompt(oracle.model, length, seed=40), 3) for length in lengths]
    for request in alone:
        oracle.assert_answers([request], client.generate([request]))
    together = [Request(prompt(oracle.model, length, seed=41), 12) for length in lengths]
    oracle.assert_answers(together, client.generate(together))


@around
@on(*CLIENTS, ngram)
@pytest.mark.about("reuse")
def test_a_turn_that_ends_with_its_block(client, oracle, offset):
    """The last token is never computed, so the next turn meets a block that may lack only it."""
    prompts = [prompt(oracle.model, BLOCK - 6, seed=50 + 10 * i + offset) for i in range(4)]
    firsts = [Request(tokens, 6 + offset) for tokens in prompts]
    replies = client.generate(firsts)
    oracle.assert_answers(firsts, replies)
    seconds = [
        Request(tokens + reply.outputs[0].tokens + tokens[:3], 16)
        for tokens, reply in zip(prompts, replies, strict=True)
    ]
    oracle.assert_answers(seconds, client.generate(seconds))


@on(*LIMITED, ngram)
def test_outputs_that_end_at_the_sequence_limit(client, oracle):
    sizes = [(SEQUENCE_LIMIT - 9, 8), (SEQUENCE_LIMIT - 8, 8), (SEQUENCE_LIMIT - 1, 1)]
    requests = [Request(prompt(oracle.model, length, 0), count) for length, count in sizes]
    oracle.assert_answers(requests, client.generate(requests))


@around
@on(*CLIENTS, ngram)
@pytest.mark.about("graphs")
def test_as_many_requests_as_a_batch_holds(client, oracle, offset):
    """Where the batch size is the release's own, 32 is the last size of a row with CUDA graphs."""
    size = client.max_batch_size if client.max_batch_size <= 64 else 32
    prompts = [prompt(oracle.model, 1 + i % 3, 60 + i) for i in range(size + offset)]
    with assert_gives_blocks_back(client):
        for shortest in (4, 40):  # a fast runtime ends the first before the last has arrived
            requests = [Request(each, shortest + i % 9) for i, each in enumerate(prompts)]
            oracle.unrecorded().assert_answers(requests, client.generate(requests))
            steps = client.steps()
            most = max((step.starting + step.generating for step in steps), default=0)
            assert most <= client.max_batch_size, f"a step took {most} requests"
            if most >= min(len(requests), size) or not client.has_steps:
                break
    if client.has_steps:
        assert_shared_a_step(steps, size // 4)


@on(*CHUNKING)
@pytest.mark.about("chunks")
def test_long_prompts_beside_a_running_request(client, oracle, earlier_tries):
    """A running request takes a token of each step's budget, so chunks are no longer whole."""
    requests = [Request(prompt(oracle.model, 5, seed=0), 24, streaming=True)]
    seed = 42 + earlier_tries()
    requests += [Request(prompt(oracle.model, n, seed), 4) for n in (300, 127, 128, 129)]
    client.steps()
    oracle.assert_answers(requests, client.generate(requests))
    steps = client.steps()
    assert_joined_a_batch(steps)
    most = max(step.context_tokens for step in steps)
    assert most <= 4 * BLOCK, f"a step took {most} tokens of prompts"


@on(llama_defaults, tensorrt)
def test_more_prompt_tokens_than_a_step_takes(client, oracle):
    """Eight of these fit the budget of 4096. With no chunks, the ninth waits for the next step."""
    requests = [Request(prompt(oracle.model, 500, 43 + seed), 2) for seed in range(9)]
    oracle.assert_answers(requests, client.generate(requests))


@pytest.mark.parametrize("spare", [1, 0], ids=["below", "at"])
@on(*LIMITED)
def test_n_up_to_the_batch_size(client, oracle, spare):
    tokens, n = prompt(oracle.model, 5, seed=0), client.max_batch_size - spare
    requests = [Request(tokens, 6), Request(tokens, 3, n, sampling=TOP_K)] * 2
    oracle.assert_answers(requests, client.generate(requests))


@on(tensorrt, pytorch, replace(llama_defaults, marks=EXTENDED))
def test_n_above_the_batch_size(client, oracle):
    """It may be refused or served, but must not sit in the queue and hold up all behind it.

    A long request runs beside it as a clock, so that the test needs no timeout. The Executor's
    case is extended because it costs a whole deadline: that Executor cannot even shut down.
    """
    require_cancelling(client)
    tokens = prompt(oracle.model, 5, seed=0)
    too_many = Request(tokens, 2, n=client.max_batch_size + 1, sampling=TOP_K)
    requests = [Request(tokens, 400, streaming=True), too_many, Request(tokens, 2)]
    clock, big, behind = client.send(requests)
    client.wait_for_tokens(clock)  # its steps so far do not count, since sending may have stalled

    def is_served_within(steps):
        last_step = len(clock.outputs[0].tokens) + steps
        while not behind.done and len(clock.outputs[0].tokens) < last_step:
            client.receive()
        return behind.done

    if blocked := not big.done and not is_served_within(60):
        client.cancel(big)
        if not is_served_within(60):
            fail("no-response", f"n = {too_many.n} blocks the queue for good")
    client.cancel(clock)
    client.finish()
    oracle.assert_answers(requests[2:], [behind])
    if blocked:
        fail("queue-blocked", f"n = {too_many.n} blocks the queue until it is aborted")
    if big.error is None:
        oracle.assert_answers([too_many], [big])
    else:
        assert_refused_alone(client, big)
