"""Options that decide where an output ends, where they meet each other."""

from dataclasses import replace

import pytest

from fixtures.setups.executor import llama
from fixtures.setups.llm import pytorch, tensorrt
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.options import assert_finish_fits, with_sampling
from trtllm_gate.testkit.checks.outputs import (
    assert_complete,
    assert_finish,
    assert_outputs,
    assert_tokens,
)
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.outcomes import fail, not_testable
from trtllm_gate.testkit.scenarios.effects import assert_obeyed, results_of
from trtllm_gate.testkit.scenarios.option_cases import bias_for, clear
from trtllm_gate.testkit.setups import on

on_all, on_llm = on(llama, tensorrt, pytorch), on(tensorrt, pytorch)


def assert_obeyed_to_the_end(client, oracle, requests):
    replies = client.generate(requests)
    assert_obeyed(oracle, requests, replies)
    for request, reply in zip(requests, replies, strict=True):
        assert_finish_fits(request, reply.outputs[0])


@on_all
def test_the_first_of_several_ends_counts(client, oracle):
    plain, expected = clear(oracle, variant=0)
    requests = [
        replace(plain, end_id=expected[2], stop_words=[[expected[5]]]),
        replace(plain, end_id=expected[5], stop_words=[expected[1:3]]),
        replace(plain, end_id=expected[5], stop_words=[[expected[4]]], max_tokens=4),
    ]
    assert_obeyed_to_the_end(client, oracle, requests)


@on_all
@pytest.mark.about("overlap")
def test_an_end_next_to_max_tokens(client, oracle):
    """With overlap, a request that is about to reach its length is no longer scheduled."""
    plain, expected = clear(oracle, variant=0)
    requests = [replace(plain, stop_words=[[token]]) for token in expected[-2:]]
    requests += [replace(plain, end_id=token) for token in expected[-2:]]
    assert_obeyed_to_the_end(client, oracle, requests)


@on_all
def test_an_output_may_end_once_it_has_min_tokens(client, oracle):
    tokens, expected = oracle.clear_case(3, length=8)
    request = Request(tokens, 8, end_id=expected[5], sampling={"min_tokens": 5})
    assert_obeyed_to_the_end(client, oracle, [request])


@on_llm
def test_ignore_eos(client, oracle):
    plain, expected = clear(oracle, variant=0)
    request = with_sampling(replace(plain, end_id=expected[2]), ignore_eos=True)
    (output,) = assert_outputs(client.generate([request])[0])
    assert_tokens(output, expected)
    assert_finish([output], "length")


@on_all
def test_min_tokens_with_no_end_token(client, oracle):
    """`ignore_eos` makes the end id -1, which as an index is the last token of the vocabulary.

    https://github.com/NVIDIA/TensorRT-LLM/issues/12358
    """
    if compat.native_code_is("<1.0.0rc0"):
        not_testable("before 1.0 it is left with no test, as the kernel would write out of bounds")
    bias = bias_for(oracle.model, {oracle.model.vocab_size - 1: 60})
    request = Request([5, 6, 7], 8, bias=bias, sampling={"min_tokens": 8})
    reply = client.ask(request)
    (output,) = assert_complete(reply, 8)
    last = oracle.model.vocab_size - 1
    if banned := [token for token in output.tokens if token != last]:
        oracle.assert_greedy(request.prompt, replace(output, tokens=banned))
        fail("last-token-banned", f"the bias on token {last} is overruled in {output.tokens}")
    assert_finish([output], "length")


@pytest.mark.parametrize("included", [False, True], ids=["trimmed", "included"])
@pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streaming"])
@on_llm
def test_stop_reason(client, oracle, streaming, included):
    """It is the stop token that came. The end token and the length give none."""
    plain, expected = clear(oracle, variant=0)
    stopping = replace(plain, stop_words=[[expected[6]], [expected[3]]])
    stopping = with_sampling(stopping, include_stop_str_in_output=included)
    requests = [stopping, replace(stopping, end_id=expected[1]), replace(stopping, max_tokens=2)]
    results = results_of(client, [replace(each, streaming=streaming) for each in requests])
    outputs = [result.outputs[0] for result in results]
    reasons = [(output.finish_reason, output.stop_reason) for output in outputs]
    if reasons != (right := [("stop", expected[3]), ("stop", None), ("length", None)]):
        fail("finish-reason", f"the reasons are {reasons}, not {right}")
    if outputs[0].token_ids != (right := expected[: 4 if included else 3]):
        fail("stop", f"the output is {outputs[0].token_ids}, not {right}")
