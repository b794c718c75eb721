"""Guided decoding: the output fits, and each token is the best that is allowed."""

import pytest

from fixtures.setups.llm import pytorch
from fixtures.setups.text import guided_eagle3, guided_ngram, with_text
from trtllm_gate.testkit.checks.guides import GUIDES, REGEX, SCHEMA, Guide
from trtllm_gate.testkit.checks.outputs import assert_length, assert_outputs
from trtllm_gate.testkit.checks.refusals import assert_refused_alone
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_shared_a_step
from trtllm_gate.testkit.checks.text import Continuations
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.tokenizer import END_ID
from trtllm_gate.testkit.scenarios.kv_cache import latest_step
from trtllm_gate.testkit.scenarios.text import guided
from trtllm_gate.testkit.scenarios.values import BLOCK, TOP_K
from trtllm_gate.testkit.setups import on

MAX_TOKENS = 48
each_guide = pytest.mark.parametrize("guide", GUIDES.values(), ids=GUIDES)
GUIDED = (with_text, guided_ngram, guided_eagle3)


def request_for(guide, tokens, n=1, streaming=False):
    sampling = guided(guide) | (TOP_K if n > 1 else {})
    return Request(tokens, MAX_TOKENS, n, streaming=streaming, end_id=END_ID, sampling=sampling)


def assert_guided(oracle, guide, request, reply):
    """Each token is the best that the guide allows. Gives the outputs.

    White space in JSON could go on for ever, so an output may also end at `max_tokens`.
    """
    right = Continuations(
        lambda tokens: oracle.reference.logits(request.prompt, tokens),
        oracle.tolerance,
        request.sampling.get("top_k", 1),
        guide,
    )
    outputs = assert_outputs(reply, request.n)
    for output in outputs:
        right.assert_tokens(output.tokens, ended=len(output.tokens) < MAX_TOKENS)
    return outputs


@each_guide
@on(*GUIDED)
def test_greedy(client, oracle, guide):
    requests = [request_for(guide, prompt(oracle.model, 9, seed)) for seed in range(3)]
    finishes = []
    for request, reply in zip(requests, client.generate(requests), strict=True):
        finishes += [output.finish for output in assert_guided(oracle, guide, request, reply)]
    assert "stop" in finishes, "no output ended where its language does"


@each_guide
@on(with_text)
def test_n_samples(client, oracle, guide):
    request = request_for(guide, prompt(oracle.model, 9, seed=0), n=3)
    assert_guided(oracle, guide, request, client.generate([request])[0])


@on(*GUIDED)
def test_each_request_of_a_batch_has_its_own_guide(client, oracle):
    """There are more than the batch holds, so a slot passes from one guide to another, or none."""
    guides = [*GUIDES.values(), None] * 3
    prompts = [prompt(oracle.model, 5 + i, seed=1) for i in range(len(guides))]
    requests = [
        request_for(guide, tokens, streaming=True) if guide else Request(tokens, 6)
        for guide, tokens in zip(guides, prompts, strict=True)
    ]
    client.steps()
    for guide, request, reply in zip(guides, requests, client.generate(requests), strict=True):
        if guide:
            assert_guided(oracle, guide, request, reply)
        else:
            oracle.assert_answers([request], [reply])
    assert_shared_a_step(client.steps(), 2)


@on(*GUIDED)
@pytest.mark.about("chunks", "reuse")
def test_with_chunks_and_reused_blocks(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/2660"""
    tokens = prompt(oracle.model, 5 * BLOCK + 3, seed=2660)
    reused = latest_step(client).reused_blocks
    for guide in (REGEX, SCHEMA, REGEX):
        request = request_for(guide, tokens)
        assert_guided(oracle, guide, request, client.generate([request])[0])
    assert_happened(latest_step(client).reused_blocks > reused, "blocks are reused")


@on(guided_ngram, guided_eagle3)
def test_drafts_that_leave_the_language(client, oracle):
    """The first guide allows many pieces, so drafts are both kept and cut.

    https://github.com/NVIDIA/TensorRT-LLM/issues/7878
    """
    words = Guide("regex", "[a-z ]{200}", "[a-z ]{200}")
    tokens, chunks = prompt(oracle.model, 20, seed=7878), []
    client.generate([Request(tokens, 16)])
    for guide in (words, words, REGEX):
        request = request_for(guide, tokens, streaming=True)
        chunks += assert_guided(oracle, guide, request, client.generate([request])[0])[0].chunks
    assert_happened(max(chunks) > 1, "a draft is kept")


@on(with_text)
def test_max_tokens_cuts_it_short(client, oracle):
    tokens = prompt(oracle.model, 9, seed=0)
    request = Request(tokens, 3, end_id=END_ID, sampling=guided(REGEX))
    (output,) = assert_outputs(client.generate([request])[0])
    assert_length(output, 3)
    right = Continuations(lambda t: oracle.reference.logits(tokens, t), oracle.tolerance, 1, REGEX)
    right.assert_tokens(output.tokens, ended=False)


@pytest.mark.needs("guided-decoding")
@on(pytorch)
def test_with_no_guided_backend(client, oracle):
    """It must be refused. With no tokenizer here, nothing could make it fit."""
    request = request_for(REGEX, prompt(oracle.model, 9, seed=0))
    assert_refused_alone(client, client.ask(request))


@pytest.mark.extended
@on(with_text)
def test_a_guide_that_cannot_be_compiled(client, oracle):
    """It is extended because a known issue costs a start."""
    tokens = prompt(oracle.model, 9, seed=0)
    broken = request_for(Guide("regex", "(unclosed", ""), tokens)
    assert_refused_alone(client, client.ask(broken))
    good = request_for(REGEX, tokens)
    assert_guided(oracle, REGEX, good, client.generate([good])[0])
