"""n > 1 through the Executor."""

import pytest

from fixtures.setups.executor import llama
from trtllm_gate.testkit.checks.outputs import (
    assert_all_different,
    assert_complete,
    assert_finish,
    assert_outputs,
    assert_stops_at,
    assert_tokens,
)
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_shared_a_step
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.values import HOT, MAX_TOKENS
from trtllm_gate.testkit.setups import on

pytestmark = on(llama)
each_n = pytest.mark.parametrize("n", [1, 2, 4, 32], ids="n{}".format)


def request(tokens, n, max_tokens=MAX_TOKENS, *, sampling=None, **fields):
    """It names `num_return_sequences` even where that is 1."""
    sampling = {"num_return_sequences": n, **(sampling or {})}
    return Request(tokens, max_tokens, n, sampling=sampling, **fields)


@each_n
def test_greedy_outputs_are_equal(client, oracle, n):
    cases = [oracle.clear_case(prompt_length, length=8) for prompt_length in (12, 40)]
    client.steps()
    replies = client.generate([request(tokens, n, 8) for tokens, _ in cases])
    for (_, expected), reply in zip(cases, replies, strict=True):
        for output in assert_complete(reply, 8, n):
            assert_tokens(output, expected)
    assert_shared_a_step(client.steps(), n)


@each_n
def test_hot_outputs_differ(client, model, n):
    prompts = [prompt(model, length, seed=0) for length in (12, 40)]
    replies = client.generate([request(tokens, n, sampling=HOT) for tokens in prompts])
    for reply in replies:
        assert_all_different(assert_complete(reply, MAX_TOKENS, n))
        assert_finish(reply.outputs, "length")


@pytest.mark.parametrize(
    "sampling",
    [{"top_k": 3, "temperature": 5.0}, {"top_p": 0.3}, {"top_p": 0.6, "temperature": 0.5}],
    ids=["top_k", "top_p", "top_p-cold"],
)
def test_samples_lie_in_the_allowed_set(client, oracle, sampling):
    tokens = prompt(oracle.model, 20, seed=0)
    reply = client.ask(request(tokens, 8, sampling=sampling))
    for output in assert_complete(reply, MAX_TOKENS, 8):
        oracle.assert_sampled(tokens, output, **sampling)
    assert_happened(len({tuple(output.tokens) for output in reply.outputs}) > 1, "samples differ")


@pytest.mark.smoke
@pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streaming"])
def test_different_n_in_one_batch(client, oracle, streaming):
    cases = [(prompt(oracle.model, 10 * n, seed=n), n, 6 + 3 * n) for n in (3, 1, 5, 2)]
    requests = [request(*case, sampling={"top_k": 4}, streaming=streaming) for case in cases]
    client.steps()
    replies = client.generate(requests)
    for (tokens, n, max_tokens), reply in zip(cases, replies, strict=True):
        for output in assert_complete(reply, max_tokens, n):
            oracle.assert_sampled(tokens, output, top_k=4)
            assert_happened((len(output.chunks) > 1) == streaming, "only streams come in parts")
    assert_shared_a_step(client.steps(), 11)


def test_a_seed_decides_the_samples(client, model):
    """Each is alone in the executor, so that rounding is the same each time."""
    tokens = prompt(model, 20, seed=0)
    requests = [request(tokens, 2, sampling=HOT | {"seed": seed}) for seed in (7, 100, 7)]
    first, other, again = (assert_outputs(client.ask(each), 2) for each in requests)
    assert_all_different(first + other)
    for output, repeated in zip(first, again, strict=True):
        assert_tokens(repeated, output.tokens)


@pytest.mark.parametrize("option", ["end_id", "stop_words"])
def test_every_child_stops(client, oracle, option):
    tokens, expected = oracle.clear_case(12, length=8)
    stop = {"end_id": expected[4], "stop_words": [[expected[4]]]}[option]
    outputs = assert_outputs(client.ask(request(tokens, 3, **{option: stop})), 3)
    for output in outputs:
        assert_stops_at(output, expected[:4], last=[expected[4]])
    assert_finish(outputs, "stop")
