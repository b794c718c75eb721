"""Through the Executor, log probabilities and logits belong to the tokens that they come with."""

import pytest

from fixtures.setups.executor import llama_logits
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.effects import three_samples
from trtllm_gate.testkit.scenarios.values import MAX_TOKENS
from trtllm_gate.testkit.setups import on

pytestmark = on(llama_logits)


def test_every_child_has_its_log_probs(client, oracle):
    for tokens, output in three_samples(client, oracle.model, log_probs=True):
        oracle.assert_log_probs(tokens, output)


def test_every_child_has_its_logits(client, oracle):
    for tokens, output in three_samples(client, oracle.model, logits=True):
        oracle.assert_logits(tokens, output)
        oracle.assert_sampled(tokens, output, top_k=8)


def test_every_child_has_the_logits_processor(client, model):
    for _, output in three_samples(client, model, options={"logits_post_processor_name": "even"}):
        assert [token for token in output.tokens if token % 2] == []


@pytest.mark.parametrize("width", [2, 4], ids="beams{}".format)
def test_beams(client, oracle, width):
    prompts = [prompt(oracle.model, length, seed=0) for length in (9, 30, 64)]
    requests = [Request(p, MAX_TOKENS, n=width, beams=width, log_probs=True) for p in prompts]
    client.steps()
    replies = client.generate(requests)
    for tokens, reply in zip(prompts, replies, strict=True):
        assert_all_different(assert_complete(reply, MAX_TOKENS, width))
        for beam in reply.outputs:
            oracle.assert_beam(tokens, beam, width)
    assert_shared_a_step(client.steps(), len(prompts))


def test_fewer_returned_beams_than_searched(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/12133"""
    tokens = prompt(oracle.model, 9, seed=0)
    reply = client.ask(Request(tokens, MAX_TOKENS, n=2, beams=4))
    for beam in assert_complete(reply, MAX_TOKENS, 2):
        oracle.assert_beam(tokens, beam, width=4)
