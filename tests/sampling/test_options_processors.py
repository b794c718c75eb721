"""A logits processor gets its own request's logits and tokens, at every step."""

from dataclasses import replace
from itertools import pairwise

import pytest

from fixtures.setups.executor import llama_logits
from fixtures.setups.llm import no_overlap, pytorch, tensorrt_logits
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.checks.outputs import assert_complete, assert_outputs, assert_tokens
from trtllm_gate.testkit.checks.scenario import assert_paused
from trtllm_gate.testkit.clients.executor import ExecutorClient
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.effects import (
    assert_obeyed,
    assert_only_even_tokens,
    require_fields,
)
from trtllm_gate.testkit.scenarios.processors import CountOn, Negate, OnlyEvenTokens
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on


def with_processor(client, request, processor):
    require_fields(client, "logits_processor")
    return with_sampling(request, logits_processor=processor)


def assert_only_every_other_is_processed(client, oracle, plain):
    requests = list(plain)
    for at in range(1, len(plain), 2):
        if isinstance(client, ExecutorClient):
            requests[at] = replace(plain[at], options={"logits_post_processor_name": "even"})
        else:
            requests[at] = with_processor(client, plain[at], OnlyEvenTokens())
    replies = client.generate(requests)
    for request, reply in zip(plain[1::2], replies[1::2], strict=True):
        with go_on():
            assert_only_even_tokens(oracle, request, reply)
    assert_obeyed(oracle, plain[::2], replies[::2])


def uneven_requests(model):
    return [Request(prompt(model, 5 + i, seed=17), 4 + 5 * i % 7) for i in range(10)]


@on(llama_logits, tensorrt_logits, pytorch)
def test_among_requests_with_none(client, oracle):
    assert_only_every_other_is_processed(client, oracle, uneven_requests(oracle.model))


@on(no_overlap)
@pytest.mark.needs("sampling-options")
def test_beside_requests_for_context_logits(client, oracle):
    """Those have a row of logits for each token of their prompt, which moves the rows after."""
    requests = uneven_requests(oracle.model)
    assert_only_every_other_is_processed(client, oracle, requests)
    requests[::2] = [with_sampling(each, return_context_logits=True) for each in requests[::2]]
    with renaming("wrong-token", "option-ignored", "processor-skipped", to="wrong-neighbour"):
        assert_only_every_other_is_processed(client, oracle, requests)


@on(tensorrt_logits, pytorch, no_overlap)
@pytest.mark.about("overlap")
def test_it_is_shown_all_tokens_so_far(client):
    request = with_processor(client, Request([5, 6, 7], 6), CountOn())
    (output,) = assert_outputs(client.generate([request])[0])
    if output.tokens == [8, 8, 9, 9, 10, 10]:
        fail("processor-lags", f"it is never shown the latest token, and so gave {output.tokens}")
    assert_tokens(output, range(8, 14))


@on(no_overlap)
def test_it_runs_in_the_step_that_resumes_a_paused_request(client, model):
    """The three prompts fill the pool, so one request is paused when they need another block."""
    prompts = [[*prompt(model, 48 * BLOCK - 29, seed), 100] for seed in range(3)]
    requests = [with_processor(client, Request(tokens, 40), CountOn()) for tokens in prompts]
    size = model.vocab_size
    client.steps()
    for reply in client.generate(requests):
        (output,) = assert_complete(reply, 40)
        unforced = [new for old, new in pairwise([100, *output.tokens]) if new != (old + 1) % size]
        with go_on():
            if len(unforced) == 1 and output.tokens[0] == 101:
                fail("processor-skipped", f"the processor missed one step of {output.tokens}")
            assert_tokens(output, range(101, 141))
    assert_paused(client.steps())


@on(pytorch)
@pytest.mark.needs("sampling-options")
def test_several_run_in_their_order(client):
    """In the other order, the forced token would become the worst."""
    request = with_processor(client, Request([5, 6, 7], 1), [Negate(), CountOn()])
    (output,) = assert_outputs(client.generate([request])[0])
    assert_tokens(output, [8])
