"""Through the `LLM` class: log probabilities, logits, processors, `best_of` and beams."""

import pytest
from tensorrt_llm import SamplingParams

from fixtures.beams import pytorch_beams
from fixtures.llama import MAX_TOKENS
from fixtures.llm import generate, params, pytorch, tensorrt_logits
from fixtures.processors import OnlyEvenTokens
from fixtures.setups import on
from trtllm_gate.plugin import unsupported
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.tokens import assert_close
from trtllm_gate.testkit.models.inputs import prompt

on_both = on(tensorrt_logits, pytorch)


def assert_three_samples(llm, model, **options):
    prompts = [prompt(model, length, seed=0) for length in (9, 30)]
    replies = generate(llm, prompts, params(model, MAX_TOKENS, n=3, top_k=8, **options))
    for tokens, reply in zip(prompts, replies, strict=True):
        assert_all_different(assert_complete(reply, MAX_TOKENS, 3))
        yield from ((tokens, output) for output in reply.outputs)


@on_both
def test_every_child_has_its_log_probs(llm, oracle):
    for tokens, output in assert_three_samples(llm, oracle.model, **compat.with_log_probs()):
        oracle.assert_log_probs(tokens, output)


@on_both
def test_every_child_has_its_logits(llm, oracle):
    for tokens, output in assert_three_samples(llm, oracle.model, return_generation_logits=True):
        oracle.assert_logits(tokens, output)


@on_both
def test_every_child_has_the_logits_processor(llm, model):
    if not compat.takes(SamplingParams, "logits_processor"):
        unsupported("this release's SamplingParams takes no logits processor")
    for _, output in assert_three_samples(llm, model, logits_processor=OnlyEvenTokens()):
        assert [token for token in output.tokens if token % 2] == []


@on_both
def test_best_of(llm, oracle):
    """The best come first. Scores are compared only where the release reports them."""
    tokens = prompt(oracle.model, 9, seed=0)
    sampling = params(oracle.model, MAX_TOKENS, n=4, best_of=8, top_k=8, **compat.with_log_probs())
    outputs = assert_complete(generate(llm, [tokens], sampling)[0], MAX_TOKENS, 4)
    assert_all_different(outputs)
    for output in outputs:
        oracle.assert_sampled(tokens, output, top_k=8)
    if None not in (scores := [output.score for output in outputs]):
        expected = sorted((oracle.score(tokens, output) for output in outputs), reverse=True)
        assert_close("ranking", scores, expected, oracle.tolerance * MAX_TOKENS**0.5)


@pytest.mark.parametrize("n", [2, 4], ids="n{}".format)
@on(tensorrt_logits, pytorch_beams)
def test_beams(llm, oracle, n):
    prompts = [prompt(oracle.model, length, seed=0) for length in (9, 30)]
    sampling = params(oracle.model, MAX_TOKENS, n=n, best_of=4, use_beam_search=True)
    for tokens, reply in zip(prompts, generate(llm, prompts, sampling), strict=True):
        assert_all_different(assert_complete(reply, MAX_TOKENS, n))
        for beam in reply.outputs:
            oracle.assert_beam(tokens, beam, width=4)
