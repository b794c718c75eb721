"""Eagle3, which Medusa's users move to, equals greedy decoding. So does a draft model."""

import pytest

from fixtures.setups.eagle3 import DRAFT_LENGTH, draft_model, eagle3, eagle3_two_models
from trtllm_gate.testkit.checks.outputs import (
    assert_outputs,
    assert_stops_at,
    assert_tokens,
)
from trtllm_gate.testkit.checks.refusals import end_if_refused
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_happened,
    assert_shared_a_step,
    not_exercised,
)
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.speculation import assert_streams_greedily, each_ending, endings
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

pytestmark = on(eagle3, eagle3_two_models, draft_model)


@pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)
def test_eagle3(client, oracle, batch):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/11125"""
    prompts = [prompt(oracle.model, length, batch) for length in (21, 5, 45, 31)[:batch]]
    client.steps()
    outputs = assert_streams_greedily(client, oracle, prompts, 32)
    assert_drafts_accepted_and_rejected(outputs, DRAFT_LENGTH)
    assert_shared_a_step(client.steps(), min(batch, 2))  # a GPU may outrun the fourth request


def test_more_requests_than_slots(client, oracle):
    """They end at different steps, so a slot's drafts and hidden states pass to another request."""
    requests = [Request(prompt(oracle.model, 28 + n, seed=n), 3 + 2 * n) for n in range(7)]
    with assert_gives_blocks_back(client):
        oracle.assert_answers(requests, client.generate(requests))


@pytest.mark.about("chunks", "reuse")
def test_a_prompt_in_chunks_and_then_from_the_cache(client, oracle):
    """The blocks that are stored must hold no rejected draft."""
    first = prompt(oracle.model, 5 * BLOCK - 4, seed=7)
    client.steps()
    (output,) = assert_streams_greedily(client, oracle, [first], 16)
    before = client.steps()
    if client.runtime.args.max_num_tokens < len(first):
        assert_happened(sum(step.context_tokens > 0 for step in before) > 1, "it takes two chunks")
    assert_streams_greedily(client, oracle, [first + output.tokens], 12)
    assert_happened(
        client.steps()[-1].reused_blocks > before[-1].reused_blocks, "blocks are reused"
    )


@pytest.fixture
def drafted(client, oracle):
    """A request with a known output, in the middle of which a draft is accepted."""
    for prompt_length in range(20, 40):
        tokens, expected = oracle.clear_case(prompt_length, length=8)
        request = Request(tokens, len(expected), streaming=True)
        (output,) = assert_outputs(client.generate([request])[0])
        assert_tokens(output, expected)
        if max(output.chunks[2:-1], default=0) > 1:
            return request, expected
    return not_exercised("a draft is accepted")


@each_ending
def test_ending_inside_a_draft(client, drafted, kind):
    requests, rights = zip(*endings(*drafted, kind), strict=True)
    for reply, right in zip(client.generate(requests), rights, strict=True):
        assert_stops_at(assert_outputs(reply)[0], right, last=[])


def test_sampling_has_its_effect_or_is_refused(client, oracle):
    hot = {"top_p": 0.9, "temperature": 999.0}
    tokens = prompt(oracle.model, 12, seed=0)
    requests = [Request(tokens, 8, sampling={**hot, "seed": seed}) for seed in range(3)]
    replies = client.generate(requests)
    end_if_refused(client, replies[0], "temperature", "top_p")
    oracle.assert_answers(requests, replies)
    oracle.assert_hot_samples(tokens, [reply.outputs[0] for reply in replies])
