"""Clients that set only what they must, and so get whatever this release defaults to."""

from dataclasses import replace

import pytest

from fixtures.setups.medusa import defaults
from trtllm_gate.testkit.checks.scenario import assert_drafts_accepted_and_rejected
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.medusa import (
    DEPTH,
    assert_all_greedy,
    image_request,
    text_requests,
)
from trtllm_gate.testkit.setups import on


@on(defaults)
@pytest.mark.about("reuse")
def test_the_same_prompt_again(client, oracle):
    """With block reuse, the second request starts from blocks that the first one's drafts used."""
    request = text_requests(oracle.model, 4)[3]
    for _ in range(2):
        outputs = assert_all_greedy(oracle, [request], [client.ask(request)])
        assert_drafts_accepted_and_rejected(outputs, DEPTH)
        request = replace(request, prompt=request.prompt + outputs[0].tokens)


@on(defaults)
def test_the_same_tokens_with_another_image(client, oracle):
    """Since 1.0 reuse is on, and then a table is refused unless it comes with extra ids."""
    first, second = (image_request(oracle.model, rows=32, seed=seed) for seed in (0, 1))
    for request in (first, replace(second, prompt=first.prompt)):
        reply = client.ask(request)
        if reply.is_refusal and "extra ids" in reply.error:
            fail("needs-extra-ids", f"the request was refused: {reply.error}")
        oracle.assert_answers([request], [reply])
