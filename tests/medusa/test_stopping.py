"""One step may accept several tokens. Whatever ends the request must still end it on the spot."""

from dataclasses import replace
from itertools import accumulate

import pytest

from fixtures.setups.medusa import medusa
from trtllm_gate.testkit.checks.outputs import (
    assert_finish,
    assert_outputs,
    assert_stops_at,
    assert_tokens,
)
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_happened,
    not_exercised,
)
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.scenarios.medusa import (
    DEPTH,
    MAX_TOKENS,
    assert_all_greedy,
    text_requests,
)
from trtllm_gate.testkit.setups import on

pytestmark = on(medusa)


@pytest.fixture
def draft(client, oracle):
    """A request, its output, and a position that was accepted in one step with the next one."""
    for prompt_length in range(20, 30):
        prompt, expected = oracle.clear_case(prompt_length, length=10)
        reply = client.ask(Request(prompt, len(expected), streaming=True))
        (output,) = assert_outputs(reply)
        assert_tokens(output, expected)
        starts = accumulate(output.chunks, initial=0)
        for start, size in zip(starts, output.chunks, strict=False):
            if size > 1 and start > 1:
                return Request(prompt, MAX_TOKENS), expected, start
    return not_exercised("a step accepts more than one token")


@pytest.mark.smoke
def test_streaming(client, oracle):
    requests = text_requests(oracle.model, 2, streaming=True)
    outputs = assert_all_greedy(oracle, requests, client.generate(requests))
    assert_happened(all(len(output.chunks) > 1 for output in outputs), "tokens arrive in parts")
    assert_drafts_accepted_and_rejected(outputs, DEPTH)


def test_max_tokens_inside_a_draft(client, draft):
    request, expected, at = draft
    (output,) = assert_outputs(client.ask(replace(request, max_tokens=at + 1)))
    assert_tokens(output, expected[: at + 1])
    assert_finish([output], "length")


def test_end_id_inside_a_draft(client, draft):
    request, expected, at = draft
    (output,) = assert_outputs(client.ask(replace(request, end_id=expected[at])))
    assert_stops_at(output, expected[:at], last=[expected[at]])
    assert_finish([output], "stop")


def test_stop_word_that_ends_inside_a_draft(client, draft):
    request, expected, at = draft
    word = expected[at - 1 : at + 1]
    (output,) = assert_outputs(client.ask(replace(request, stop_words=[word])))
    assert_stops_at(output, expected[: at - 1], last=word)
    assert_finish([output], "stop")
