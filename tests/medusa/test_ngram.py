"""NGram speculation, the nearest thing to Medusa on PyTorch, equals plain greedy decoding."""

import pytest

from fixtures.setups.ngram import DRAFT_LENGTH, ngram, ngram_small_pool
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.outputs import assert_outputs, assert_stops_at, assert_tokens
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_happened,
    not_exercised,
)
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.speculation import assert_streams_greedily, each_ending, endings
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on


@pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)
@on(ngram)
def test_ngram(client, oracle, batch):
    """Drafts come from earlier requests too. Asked again, a prompt finds its own first tokens.

    Those drafts are right. The ones that follow come from other contexts, and most are wrong.
    """
    prompts = [prompt(oracle.model, 150 + 7 * number, seed=batch) for number in range(batch)]
    assert_streams_greedily(client, oracle, prompts, 16)
    outputs = assert_streams_greedily(client, oracle, prompts, 32)
    assert_drafts_accepted_and_rejected(outputs, DRAFT_LENGTH)


@pytest.fixture
def drafted(client, oracle):
    """A request whose output has been seen before, and so comes in drafts, and that output."""
    for prompt_length in range(20, 30):
        tokens, expected = oracle.clear_case(prompt_length, length=10)
        request = Request(tokens, len(expected), streaming=True)
        client.generate([request])
        (output,) = assert_outputs(client.generate([request])[0])
        assert_tokens(output, expected)
        if max(output.chunks) > 2:
            return request, expected
    return not_exercised("a step accepts two drafts")


@each_ending
@on(ngram)
def test_ending_inside_a_draft(client, drafted, kind):
    for request, right in endings(*drafted, kind):
        (output,) = assert_outputs(client.generate([request])[0])
        with go_on():
            assert_stops_at(output, right, last=[])


@each_ending
@on(ngram)
def test_ending_beside_requests_with_no_draft(client, oracle, drafted, kind):
    """A long prompt takes several steps, none with a draft, and there are more than fit a batch.

    https://github.com/NVIDIA/TensorRT-LLM/pull/10854
    """
    cases = list(endings(*drafted, kind))
    never = {"stop_words": [[1, 2, 1]]}
    requests = []
    for seed, (request, _) in enumerate(cases):
        requests += [request, Request(prompt(oracle.model, 140, 10854 + seed), 3, **never)]
    replies = client.generate(requests)
    for (_, right), reply in zip(cases, replies[::2], strict=True):
        with go_on():
            assert_stops_at(assert_outputs(reply)[0], right, last=[])
    oracle.assert_answers(requests[1::2], replies[1::2])


@pytest.mark.parametrize("spare", [DRAFT_LENGTH + 1, 0], ids="{}-spare".format)
@on(ngram_small_pool)
def test_requests_that_fill_the_pool_exactly(client, oracle, spare):
    """Twelve of two blocks each. The drafts of their last steps need room too."""
    prompts = [prompt(oracle.model, 2 * BLOCK - 16 - spare, seed) for seed in range(12)]
    assert_streams_greedily(client, oracle.unrecorded(), prompts, 16)  # the source of the drafts
    outputs = assert_streams_greedily(client, oracle.unrecorded(), prompts, 16)
    assert_happened(any(max(output.chunks) > 1 for output in outputs), "a draft is kept")
