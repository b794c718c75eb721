"""Many clients at once, clients that leave, and a request that could hold up the others.

A long stream serves as a clock, so that these tests need no timeout.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.setups.server import SEQUENCE_LIMIT, SLOTS, served
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.scenario import assert_well_timed
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_finishes_once,
    assert_usage,
)
from trtllm_gate.testkit.outcomes import fail, failure_of
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.setups import on

pytestmark = on(served)

LONG = SEQUENCE_LIMIT - 64


def test_more_clients_than_slots(server, reader):
    prompts = [(sentence, conversation)[i % 2](i) for i in range(2 * SLOTS + 1)]
    requests = [body(prompt, 3 + i % 5, stream=i % 3 > 0) for i, prompt in enumerate(prompts)]
    with ThreadPoolExecutor(len(requests)) as threads:
        answers = list(threads.map(lambda request: server.ask(**request), requests))
    for prompt, request, answer in zip(prompts, requests, answers, strict=True):
        (choice,) = assert_choices(answer)
        reader.after(prompt).assert_text(choice.text, request["max_tokens"])
        assert_finishes_once(choice, "length")
        assert_usage(answer, len(reader.tokens_of(prompt)), request["max_tokens"])


def test_clients_that_leave_free_their_slots(client, oracle):
    """Every slot is taken. The clock began first, so it would end before any of the others."""
    long, short = Request([5, 6], LONG, streaming=True), Request([7, 8], 4)
    (clock,) = client.send([long])
    client.wait_for_tokens(clock, 20)
    leaving = client.send([long] * (SLOTS - 1))
    for reply in leaving:
        client.wait_for_tokens(reply)
    for reply in leaving:
        client.cancel(reply)
    (waiting,) = client.send([short])
    while not waiting.done:
        client.receive()
    in_time = not clock.done
    client.cancel(clock)
    client.finish()
    if not in_time:
        fail("not-cancelled", "requests kept their slots after their clients had left")
    oracle.assert_answers([short], [waiting])
    del clock.outputs[0].tokens[200:]  # they are costly to judge
    oracle.unrecorded().assert_answers([long], [clock])


def test_clients_that_time_out_free_their_slots(server, client):
    """They do not stream, so no failed write tells the server that they have left."""

    def times_out(_):
        request = body([5, 6], LONG, ignore_eos=True)
        failure = failure_of(lambda: assert_choices(server.ask(patience=0.5, **request)))
        if failure and failure.signature != "no-response":
            raise failure
        return bool(failure)

    (clock,) = client.send([Request([5, 6], LONG, streaming=True)])
    client.wait_for_tokens(clock, 20)
    with ThreadPoolExecutor(SLOTS) as threads:
        left = list(threads.map(times_out, range(SLOTS - 1)))
    (waiting,) = client.send([Request([7, 8], 4)])
    in_time = ends_within(client, waiting, clock, steps=LONG, seconds=0)
    client.cancel(clock)
    client.finish()
    assert_well_timed(all(left), "the clients leave before their answers come")
    if not in_time:
        fail("not-cancelled", "requests kept their slots after their clients had left")
    assert_outputs(waiting)


@pytest.mark.uses("mistakes")
def test_n_above_the_batch_size(server, client, assert_still_serves):
    """It may be refused or served, but must not sit in the queue and hold up all behind it."""
    too_many = body([5, 6], 2, stream=True, n=SLOTS + 1, top_k=4)
    (clock,) = client.send([Request([5, 6], LONG, streaming=True)])
    client.wait_for_tokens(clock)
    with server.waiting_for(**too_many):
        (behind,) = client.send([Request([7, 8], 2)])
        blocked = not ends_within(client, behind, clock, steps=200, seconds=1)
    ends_within(client, behind, clock, steps=LONG, seconds=0)  # only a step can drop a request
    client.cancel(clock)
    client.finish()
    assert_still_serves()
    if blocked:
        fail("queue-blocked", f"n = {SLOTS + 1} held up the queue until its client left")


def ends_within(client, reply, clock, steps, seconds):
    """Both must run out: steps are quick on a GPU, and seconds are short on a busy machine."""
    last_step, deadline = len(clock.outputs[0].tokens) + steps, time.monotonic() + seconds
    while not (reply.done or clock.done):
        if len(clock.outputs[0].tokens) > last_step and time.monotonic() > deadline:
            break
        client.receive()
    return reply.done
