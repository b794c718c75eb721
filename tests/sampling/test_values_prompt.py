"""The logits and log probabilities of a prompt, on PyTorch.

An engine needs `--gather_context_logits` for them, and the suite builds none such. On `no_overlap`
only whole blocks are reused, so no short prompt is found in the cache.
"""

import pytest

from fixtures.setups.llm import no_overlap, pytorch
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.log_probs import (
    assert_best_log_probs,
    assert_own_tokens,
    assert_ranks,
)
from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.checks.tokens import assert_close
from trtllm_gate.testkit.clients.llm_results import reply_of
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.effects import results_of
from trtllm_gate.testkit.scenarios.option_cases import prompt_logits
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.needs("sampling-options")
each_mode = pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streaming"])


def with_prompt_values(client, oracle, streaming=False, **sampling):
    prompts = [prompt(oracle.model, length, seed=23) for length in (12, 1, 30)]
    requests = [Request(each, 3, streaming=streaming, sampling=sampling) for each in prompts]
    results = results_of(client, requests)
    oracle.assert_answers(requests, [reply_of(result) for result in results])
    for tokens, result in zip(prompts, results, strict=True):
        yield tokens, result, prompt_logits(oracle, tokens)


def assert_context_logits(oracle, result, logits):
    actual = result.context_logits
    actual = None if actual is None else actual.float().cpu().numpy()
    assert_close("context-logits", actual, logits, oracle.tolerance)


@each_mode
@on(no_overlap)
def test_context_logits(client, oracle, streaming):
    for _, result, logits in with_prompt_values(
        client, oracle, streaming, return_context_logits=True
    ):
        assert_context_logits(oracle, result, logits)


@each_mode
@on(no_overlap)
def test_the_best_prompt_log_probs(client, oracle, streaming):
    for _, result, logits in with_prompt_values(client, oracle, streaming, prompt_logprobs=3):
        entries = result.outputs[0].prompt_logprobs
        assert_best_log_probs(entries, 3, logits, oracle.tolerance)
        assert_ranks(entries, logits, oracle.tolerance)


@on(no_overlap)
def test_prompt_log_probs_have_the_prompts_own_tokens(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/11866"""
    for tokens, result, logits in with_prompt_values(client, oracle, prompt_logprobs=1):
        entries = result.outputs[0].prompt_logprobs
        assert_best_log_probs(entries, 1, logits, oracle.tolerance)
        with go_on():
            assert_own_tokens(entries[:-1], tokens[1:])


@on(no_overlap)
def test_prompt_log_probs_of_every_child(client, oracle):
    tokens = prompt(oracle.model, 10, seed=23)
    request = Request(tokens, 3, n=3, sampling={"top_k": 4, "prompt_logprobs": 2})
    for output in results_of(client, [request])[0].outputs:
        logits = prompt_logits(oracle, tokens)
        assert_best_log_probs(output.prompt_logprobs, 2, logits, oracle.tolerance)


@on(no_overlap)
def test_context_logits_beside_prompts_that_ask_for_none(client, oracle):
    requests = [Request(prompt(oracle.model, 4 + i, seed=23), 2) for i in range(10)]
    oracle.assert_answers(requests, client.generate(requests))
    requests[1::2] = [with_sampling(each, return_context_logits=True) for each in requests[1::2]]
    assert_context_logits(
        oracle, results_of(client, requests[1:2])[0], prompt_logits(oracle, requests[1].prompt)
    )
    results = results_of(client, requests)
    with renaming("wrong-token", "wrong-context-logits", to="wrong-neighbour"):
        with go_on():
            oracle.assert_answers(requests, [reply_of(result) for result in results])
        for request, result in zip(requests[1::2], results[1::2], strict=True):
            assert_context_logits(oracle, result, prompt_logits(oracle, request.prompt))


@on(pytorch)
@pytest.mark.about("chunks")
def test_context_logits_of_a_prompt_in_chunks(client, oracle):
    """No other prompt starts with token 1, so no part of this one is in the cache."""
    tokens = [1, *prompt(oracle.model, 300, seed=23)]
    request = Request(tokens, 2, sampling={"return_context_logits": True})
    assert_context_logits(oracle, results_of(client, [request])[0], prompt_logits(oracle, tokens))


@on(pytorch)
@pytest.mark.about("reuse")
def test_context_logits_of_a_prompt_that_is_in_the_cache(client, oracle):
    plain = Request(prompt(oracle.model, 70, seed=23), 2)
    client.generate([plain])
    (result,) = results_of(client, [with_sampling(plain, return_context_logits=True)])
    assert_context_logits(oracle, result, prompt_logits(oracle, plain.prompt))
