"""Drafts that shrink or stop as a batch grows, and come back as it shrinks."""

import pytest

from fixtures.setups.draft_limits import (
    CROWD,
    eagle3_up_to_a_batch_size,
    eagle3_with_a_schedule,
    ngram_up_to_a_batch_size,
)
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.refusals import end_if_refused
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.values import TOP_K
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.about("drafts")


@on(ngram_up_to_a_batch_size, eagle3_up_to_a_batch_size, eagle3_with_a_schedule)
@pytest.mark.ends_runtime  # wrong values may stay in its cache
def test_a_request_that_outlasts_a_crowd(client, oracle, earlier_tries):
    """The others end one by one, so it runs in a batch of each size. Alone it is right."""
    model, seed = oracle.model, 100 * earlier_tries()
    alone, lasting = (Request(prompt(model, 20, seed + i), 60, streaming=True) for i in (1, 2))
    oracle.assert_answers([alone], [client.ask(alone)])

    others = [Request(prompt(model, 3 + 15 * i, seed + i), 4 * i) for i in range(1, CROWD)]
    client.steps()
    replies = client.send([lasting])
    client.wait_for_tokens(replies[0])
    replies += client.send(others)
    client.finish()
    with renaming("wrong-token", to="wrong-after-fewer-drafts"):
        oracle.unrecorded().assert_answers([lasting, *others], replies)
    assert_shared_a_step(client.steps(), CROWD)


@on(eagle3_with_a_schedule)
def test_a_sampled_request(client, oracle):
    """It runs alone, where the schedule allows drafts."""
    request = Request(prompt(oracle.model, 3, seed=73), 9, sampling=TOP_K)
    reply = client.ask(request)
    end_if_refused(client, reply, *TOP_K)
    oracle.assert_answers([request], [reply])
