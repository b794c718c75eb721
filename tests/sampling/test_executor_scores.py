"""Through the Executor, log probabilities and logits belong to the tokens that they come with."""

import pytest

from fixtures.executor import generate, generate_one, text_request
from fixtures.llama import MAX_TOKENS, llama_logits
from fixtures.setups import on
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.models.inputs import prompt

pytestmark = on(llama_logits)
THREE_SAMPLES = {"num_return_sequences": 3, "top_k": 8}


def assert_three_samples(executor, model, **options):
    prompts = [prompt(model, length, seed=0) for length in (9, 30)]
    requests = [text_request(p, MAX_TOKENS, sampling=THREE_SAMPLES, **options) for p in prompts]
    for tokens, reply in zip(prompts, generate(executor, requests)[0], strict=True):
        assert_all_different(assert_complete(reply, MAX_TOKENS, 3))
        yield from ((tokens, output) for output in reply.outputs)


def test_every_child_has_its_log_probs(executor, oracle):
    for tokens, output in assert_three_samples(
        executor, oracle.model, output={"return_log_probs": True}
    ):
        oracle.assert_log_probs(tokens, output)


def test_every_child_has_its_logits(executor, oracle):
    for tokens, output in assert_three_samples(
        executor, oracle.model, output={"return_generation_logits": True}
    ):
        oracle.assert_logits(tokens, output)
        oracle.assert_sampled(tokens, output, top_k=8)


def test_every_child_has_the_logits_processor(executor, model):
    for _, output in assert_three_samples(executor, model, logits_post_processor_name="even"):
        assert [token for token in output.tokens if token % 2] == []


@pytest.mark.parametrize("width", [2, 4], ids="beams{}".format)
def test_beams(executor, oracle, width):
    prompts = [prompt(oracle.model, length, seed=0) for length in (9, 30, 64)]
    options = {"sampling": {"beam_width": width}, "output": {"return_log_probs": True}}
    replies, steps = generate(executor, [text_request(p, MAX_TOKENS, **options) for p in prompts])
    for tokens, reply in zip(prompts, replies, strict=True):
        assert_all_different(assert_complete(reply, MAX_TOKENS, width))
        for beam in reply.outputs:
            oracle.assert_beam(tokens, beam, width)
    assert_shared_a_step(steps, len(prompts))


def test_fewer_returned_beams_than_searched(executor, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/12133"""
    tokens, sampling = prompt(oracle.model, 9, seed=0), {"beam_width": 4, "num_return_sequences": 2}
    reply = generate_one(executor, text_request(tokens, MAX_TOKENS, sampling=sampling))
    for beam in assert_complete(reply, MAX_TOKENS, 2):
        oracle.assert_beam(tokens, beam, width=4)
