"""Each beam's log probabilities and score are its own, and its length counts as asked."""

import pytest

from fixtures.setups.beams import python_beams
from fixtures.setups.common import not_simulated
from fixtures.setups.executor import llama_logits
from fixtures.setups.llm import tensorrt_logits
from trtllm_gate.testkit.checks.options import drawn_tokens, with_sampling
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete, assert_outputs
from trtllm_gate.testkit.checks.refusals import end_if_refused
from trtllm_gate.testkit.checks.tokens import assert_close
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.beams import WIDTH, beams, with_an_early_end
from trtllm_gate.testkit.setups import on


def uneven_batch(client, model):
    """Send beam searches of different lengths. Gives each request with its beams.

    More requests than slots. Each one that ends moves the others to another row.
    """
    lengths = (2, 9, 4, 12, 1, 7, 3, 5, 8, 6)
    requests = [beams(client, prompt(model, 5 + i, 31), each) for i, each in enumerate(lengths)]
    for request, reply in zip(requests, client.generate(requests), strict=True):
        yield request, assert_complete(reply, request.max_tokens, WIDTH)


def assert_scores(oracle, request, outputs):
    bound = oracle.tolerance * request.max_tokens**0.5
    expected = [oracle.score(request.prompt, output) for output in outputs]
    assert_close("beam-score", [output.score for output in outputs], expected, bound)
    assert_close("ranking", expected, sorted(expected, reverse=True), bound)


@on(llama_logits, python_beams)
def test_tokens_and_scores(client, oracle):
    for request, outputs in uneven_batch(client, oracle.model):
        assert_all_different(outputs)
        assert_scores(oracle, request, outputs)
        for output in outputs:
            oracle.assert_beam(request.prompt, output, WIDTH)


@on(llama_logits, python_beams)
def test_log_probs(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/15125"""
    for request, outputs in uneven_batch(client, oracle.model):
        for output in outputs:
            oracle.assert_log_probs(request.prompt, output)


@on(not_simulated(python_beams))
def test_streamed_beams(client, oracle):
    """Each step replaces the beams whole."""
    request = beams(client, prompt(oracle.model, 9, seed=31), 8, streaming=True)
    (reply,) = client.send([request])
    seen = []
    while not reply.done:
        client.receive()
        seen += assert_outputs(reply, WIDTH)
    for output in seen:
        oracle.assert_sampled(request.prompt, output, top_k=WIDTH)
    assert_scores(oracle, request, assert_complete(reply, 8, WIDTH))


@on(not_simulated(python_beams))
def test_log_probs_of_streamed_beams(client, oracle):
    request = beams(client, prompt(oracle.model, 9, seed=31), 8, streaming=True)
    for output in assert_complete(client.generate([request])[0], 8, WIDTH):
        oracle.assert_log_probs(request.prompt, output)


def best_beam(client, oracle, length_penalty):
    request, short = with_an_early_end(oracle)
    (reply,) = client.generate([with_sampling(request, length_penalty=length_penalty)])
    end_if_refused(client, reply, "length_penalty")
    return drawn_tokens(request, assert_outputs(reply, WIDTH)[0]), short


@on(llama_logits, tensorrt_logits, python_beams)
@pytest.mark.needs("sampling-options")
def test_a_beam_that_ends_early_is_kept(client, oracle):
    best, short = best_beam(client, oracle, length_penalty=0.0)
    if best != short:
        fail("wrong-ranking", f"the best beam is {short}, and {best} came first")


@on(llama_logits, tensorrt_logits, python_beams)
@pytest.mark.needs("sampling-options")
def test_length_penalty(client, oracle):
    """Scores are negative, and are divided by the length to this power. So long beams gain."""
    best, short = best_beam(client, oracle, length_penalty=3.0)
    if best == short:
        fail("option-ignored", f"the short beam {short} still comes first")
