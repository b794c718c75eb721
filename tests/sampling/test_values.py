"""Log probabilities, logits, scores and finish reasons belong to the tokens they come with."""

from dataclasses import replace

import numpy as np
import pytest

from fixtures.setups.executor import llama, llama_logits
from fixtures.setups.llm import defaults, no_overlap, pytorch, tensorrt, tensorrt_logits
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.options import assert_finish_fits, has_stopped
from trtllm_gate.testkit.checks.outputs import assert_complete, assert_outputs
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.tokens import assert_close, log_probs_of
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.effects import assert_obeyed, scored
from trtllm_gate.testkit.scenarios.option_cases import children_that_end_apart, clear
from trtllm_gate.testkit.setups import on

TOP_8 = {"top_k": 8}
on_all = on(llama_logits, tensorrt_logits, pytorch, no_overlap)
each_value = pytest.mark.parametrize("value", ["log_probs", "logits"])


def uneven_batch(model):
    """Requests with more sequences than the engine has slots, and each way of sampling twice."""
    ways = [(1, {}), (3, TOP_8), (1, {"top_p": 0.8})] * 2
    return [
        Request(prompt(model, 5 + 6 * i, seed=19), length, n=n, sampling=sampling)
        for i, (length, (n, sampling)) in enumerate(zip((3, 11, 1, 18, 2, 9), ways, strict=True))
    ]


@each_value
@on_all
def test_in_a_batch_that_drains_unevenly(client, oracle, value):
    requests = [replace(each, **{value: True}) for each in uneven_batch(oracle.model)]
    oracle.assert_answers(requests, client.generate(requests))


@on_all
def test_neighbours_that_ask_for_other_values(client, oracle):
    requests = [
        replace(each, log_probs=i in (1, 2, 3), logits=i in (3, 5))
        for i, each in enumerate(uneven_batch(oracle.model))
    ]
    oracle.assert_answers(requests, client.generate(requests))


@each_value
@on_all
@pytest.mark.about("overlap")
def test_of_an_output_that_stops(client, oracle, value):
    """With overlap one step too many has been run by then, and its values must not show."""
    plain, expected = clear(oracle, variant=0)
    plain = replace(plain, **{value: True})
    requests = [replace(plain, end_id=expected[3]), replace(plain, stop_words=[expected[4:6]])]
    oracle.assert_answers(requests, client.generate(requests))


@on(defaults)
@pytest.mark.about("graphs")
def test_log_probs_with_the_default_settings(client, oracle):
    """On PyTorch that means CUDA graphs, whose buffers serve one step after another."""
    batch = uneven_batch(oracle.model)
    requests = [replace(each, n=1, sampling={}, log_probs=True) for each in batch]
    oracle.assert_answers(requests, client.generate(requests))


@on(llama)
def test_normalized_log_probs(client, oracle):
    """By default the Executor divides each probability by the sum of the top k."""
    request = Request(prompt(oracle.model, 9, seed=19), 8, n=2, log_probs=True, sampling=TOP_8)
    (reply,) = client.generate([request])
    for output in assert_complete(reply, 8, n=2):
        logits = oracle.reference.logits(request.prompt, output.tokens)
        top_k = np.logaddexp.reduce(np.sort(logits, axis=1)[:, -TOP_8["top_k"] :], axis=1)
        expected = logits[range(8), output.tokens] - top_k
        assert_close("log-probs", output.log_probs, expected, oracle.tolerance)


@pytest.mark.parametrize(("n", "sampling"), [(1, {}), (3, TOP_8)], ids=["greedy", "sampled"])
@on(llama_logits, pytorch)
def test_scores(client, oracle, n, sampling):
    """There are more sequences than slots, and a slot's sum must start from 0 each time."""
    requests = [
        Request([5 + i, 6], 2 + i % 4, n=n, log_probs=True, sampling=sampling)
        for i in range(client.max_batch_size // n + 3)
    ]
    for request, reply in list(zip(requests, client.generate(requests), strict=True))[-8:]:
        for output in assert_complete(reply, request.max_tokens, n):
            with go_on():
                oracle.assert_score(request.prompt, output)


@pytest.mark.parametrize("n", [1, 3], ids="n{}".format)
@on(llama_logits, pytorch, no_overlap)
def test_log_probs_of_each_streamed_chunk(client, oracle, n):
    tokens = prompt(oracle.model, 9, seed=19)
    request = Request(tokens, 12, n=n, streaming=True, log_probs=True, sampling=TOP_8)
    (reply,) = client.send([request])
    seen = []
    while not reply.done:
        client.receive()
        seen += [
            (each.index, len(each.tokens), list(each.log_probs or [])) for each in reply.outputs
        ]
    client.finish()
    right = [log_probs_of(*each) for each in scored(oracle, request, reply)]
    for index, length, log_probs in seen:
        assert_close("log-probs", log_probs, right[index][:length], oracle.tolerance)
    assert_obeyed(oracle, [request], [reply])


def assert_end_apart(oracle, requests, replies):
    assert_obeyed(oracle, requests, replies)
    lengths = [{len(output.tokens) for output in reply.outputs} for reply in replies]
    assert_happened(any(len(each) > 1 for each in lengths), "children end at different steps")


@on(llama, tensorrt, pytorch)
def test_tokens_of_children_that_end_apart(client, oracle):
    requests = list(children_that_end_apart(oracle))
    assert_end_apart(oracle, requests, client.generate(requests))


def assert_none_is_cut_off(request, reply):
    for output in reply.outputs:
        if len(output.tokens) < request.max_tokens and not has_stopped(request, output.tokens):
            message = f"the final response came before output {output.index} had ended"
            fail("no-response", message)


def short_streams(oracle):
    """Streams whose samples end one step apart, so that their last responses may go together."""
    return [replace(each, max_tokens=2, streaming=True) for each in children_that_end_apart(oracle)]


def assert_streamed_to_the_end(client, requests):
    replies = client.send(requests)
    while not all(reply.done for reply in replies):
        client.receive()
        for sent, reply in zip(requests, replies, strict=True):
            if reply.done:
                assert_none_is_cut_off(sent, reply)
    return replies


@on(llama, tensorrt, pytorch)
def test_streamed_children_that_end_apart(client, oracle):
    requests = short_streams(oracle)
    replies = assert_streamed_to_the_end(client, requests)
    client.finish()
    assert_end_apart(oracle, requests, replies)


@on(no_overlap)
def test_streamed_children_beside_large_responses(client, oracle):
    """A response with logits has room for all of max_tokens, and is slow to send.

    So the responses of several steps pile up in the worker, which must keep their order.
    """
    large = Request([5, 6, 7], max_tokens=3000, streaming=True, logits=True)
    neighbours = client.send([large] * 4)
    client.wait_for_tokens(neighbours[-1])
    with_logits = [each.logits is not None for each in neighbours[-1].outputs]
    assert_happened(any(with_logits), "a neighbour's responses have logits")
    requests = short_streams(oracle) * 2
    replies = [assert_streamed_to_the_end(client, [request])[0] for request in requests]
    for reply in neighbours:
        client.cancel(reply)
    client.finish()
    assert_end_apart(oracle, requests, replies)


@on(llama, tensorrt, pytorch)
def test_finish_reasons_of_children_that_end_apart(client, oracle):
    requests = list(children_that_end_apart(oracle))
    replies = client.generate(requests)
    assert_end_apart(oracle, requests, replies)
    for request, reply in zip(requests, replies, strict=True):
        for output in assert_outputs(reply, request.n):
            with go_on():
                assert_finish_fits(request, output)
