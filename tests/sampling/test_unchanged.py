"""`from tensorrt_llm import LLM`, with this release's own backend, sampler, reuse and overlap."""

import pytest
from tensorrt_llm import SamplingParams

from fixtures.setups.llm import defaults
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.clients.llm_results import generate
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.values import HOT, MAX_TOKENS
from trtllm_gate.testkit.setups import on

pytestmark = on(defaults)


@pytest.mark.about("reuse")
def test_greedy(client, oracle):
    """Twice, since by default the second time may come from cached blocks."""
    prompts = [prompt(oracle.model, length, seed=0) for length in (9, 70, 33)]
    for _ in range(2):
        replies = client.generate([Request(tokens, MAX_TOKENS) for tokens in prompts])
        for tokens, reply in zip(prompts, replies, strict=True):
            oracle.assert_greedy(tokens, assert_complete(reply, MAX_TOKENS)[0])


def test_hot_outputs_differ(client, oracle):
    request = Request(prompt(oracle.model, 12, seed=0), MAX_TOKENS, n=4, sampling=HOT)
    oracle.assert_hot_samples(request.prompt, assert_complete(client.ask(request), MAX_TOKENS, 4))


def test_generate_answers_in_the_order_of_its_prompts(llm, oracle):
    """`LLM.generate` takes a whole batch. The client of the other tests uses `generate_async`."""
    prompts, lengths = [prompt(oracle.model, 9 + i, seed=i) for i in range(3)], (12, 2, 7)
    ends = {"end_id": oracle.model.end_id, "ignore_eos": True}
    replies = generate(llm, prompts, [SamplingParams(max_tokens=each, **ends) for each in lengths])
    for tokens, length, reply in zip(prompts, lengths, replies, strict=True):
        oracle.assert_greedy(tokens, assert_complete(reply, length)[0])
