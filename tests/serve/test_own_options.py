"""General scenarios under `--llm-options` and each service's settings, within their limits."""

from dataclasses import replace

import pytest

from fixtures.setups.services import OWN_OPTIONS, REPLAYING
from trtllm_gate.testkit.checks.outputs import assert_finish, assert_outputs, assert_refused
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.own_options import room_of
from trtllm_gate.testkit.scenarios.server import NO_SAMPLES
from trtllm_gate.testkit.scenarios.values import TOP_K
from trtllm_gate.testkit.setups import on

SETUPS = (*OWN_OPTIONS, *REPLAYING.values())
MOST_REQUESTS = 40


@pytest.fixture
def room(own_args):
    return room_of(own_args)


@pytest.fixture
def oracle(oracle, own_tolerance):
    """Under a wider tolerance, outputs are too free to compare between runs."""
    usual, oracle.tolerance = oracle.tolerance, own_tolerance
    return oracle if own_tolerance == usual else oracle.unrecorded()


@pytest.fixture
def request_of(oracle, room):
    def fitting(length, max_tokens, seed=0, **others):
        length = min(length, room.prompt)
        tokens = prompt(oracle.model, length, seed)
        return Request(tokens, min(max_tokens, room.sequence - length), **others)

    return fitting


@pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streamed"])
@on(*SETUPS)
def test_one_request(client, oracle, request_of, streaming):
    requests = [request_of(20, 40, streaming=streaming)]
    oracle.assert_answers(requests, client.generate(requests))


@on(*SETUPS)
def test_prompts_around_the_ends_of_blocks(client, oracle, request_of, room):
    lengths = [blocks * room.block + offset for blocks in (1, 2, 4) for offset in (-1, 0, 1)]
    requests = [request_of(length, 4, seed=1) for length in [1, *lengths]]
    oracle.assert_answers(requests, client.generate(requests))


@on(*SETUPS)
def test_the_longest_prompt_beside_a_running_request(client, oracle, request_of, room):
    requests = [request_of(5, 16, streaming=True), request_of(room.sequence - 8, 8, seed=2)]
    oracle.assert_answers(requests, client.generate(requests))


@on(*SETUPS)
def test_a_batch_that_drains(client, oracle, request_of):
    """It passes through each smaller size, with or without a CUDA graph."""
    count = min(client.max_batch_size + 2, MOST_REQUESTS)
    requests = [request_of(3 + i, 4 + i, seed=3, streaming=i % 2 == 1) for i in range(count)]
    with assert_gives_blocks_back(client):
        oracle.assert_answers(requests, client.generate(requests))


@on(*SETUPS)
def test_turns_of_a_conversation(client, oracle, request_of, room):
    request = request_of(min(2 * room.block + 5, room.prompt // 2), 8, seed=4)
    for _ in range(3):
        (reply,) = client.generate([request])
        oracle.assert_answers([request], [reply])
        longer = (request.prompt + reply.outputs[0].tokens + [9, 10])[
            : min(room.prompt, room.sequence - 8)
        ]
        request = replace(request, prompt=longer)


@pytest.mark.uses("n")
@on(*SETUPS)
def test_n_samples(client, oracle, request_of):
    requests = [request_of(40, 8, seed=5, n=min(3, client.max_batch_size), sampling=TOP_K)]
    (reply,) = client.generate(requests)
    if NO_SAMPLES in (reply.error or ""):
        unsupported("this release's server refuses n > 1")
    oracle.assert_answers(requests, [reply])


@pytest.mark.uses("stop_token_ids")
@on(*SETUPS)
def test_a_stop_token(client, oracle, request_of):
    """The prompt is too short for a block, so both requests compute the same."""
    request = request_of(1, 12, seed=6)
    (output,) = assert_outputs(client.generate([request])[0])
    stopping = replace(request, stop_words=[[token] for token in set(output.tokens[1:4])])
    (reply,) = client.generate([stopping])
    oracle.unrecorded().assert_answers([stopping], [reply])
    assert_finish(reply.outputs, "stop")


@on(*SETUPS)
def test_cancelling_harms_nobody(client, oracle, request_of):
    requests = [request_of(20, 200, seed=7, streaming=True), request_of(21, 16, seed=7)]
    with assert_gives_blocks_back(client):
        replies = client.send(requests)
        client.wait_for_tokens(replies[0])
        client.cancel(replies[0])
        client.finish()
        oracle.unrecorded().assert_answers(requests, replies)


@pytest.mark.uses("mistakes")
@on(*SETUPS)
def test_an_overlong_prompt_harms_nobody(client, oracle, request_of, own_args):
    overlong = Request(prompt(oracle.model, own_args.max_seq_len + 100, seed=8), 4)
    good = request_of(9, 4, seed=8)
    refused, answered = client.generate([overlong, good])
    assert_refused(refused)
    oracle.assert_answers([good], [answered])
