"""n > 1, seeds and stop words through `ModelRunnerCpp`."""

import pytest

from fixtures.setups.runner_cpp import llama
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_outputs, assert_tokens
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.setups import on

HOT = {"top_k": 20, "temperature": 2.0}


def sampled(model, length, seed, **fields):
    """The runner calls the seed `random_seed`, and drops a keyword that it does not know."""
    return Request(
        prompt(model, length, seed=0), 16, sampling=HOT | {"random_seed": seed}, **fields
    )


@pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("n", [2, 5], ids="n{}".format)
@on(llama)
def test_n_samples_of_each_prompt(client, oracle, n, streaming):
    """Each sample is a response of its own, which the runner must wait for and put in its row."""
    requests = [sampled(oracle.model, length, 1, n=n, streaming=streaming) for length in (9, 40, 3)]
    replies = client.generate(requests)
    oracle.assert_answers(requests, replies)
    for reply in replies:
        assert_all_different(reply.outputs)


@on(llama)
def test_the_seed_decides_the_sample(client, oracle):
    requests = [sampled(oracle.model, 9, seed) for seed in (1, 2, 1)]
    replies = [client.ask(request) for request in requests]
    oracle.assert_answers(requests, replies)
    first, other, again = (reply.outputs[0] for reply in replies)
    assert_all_different([first, other])
    if again.tokens != first.tokens:
        fail("seed", f"one seed gave {first.tokens}, and then {again.tokens}")


@on(llama)
def test_each_request_has_its_own_stop_words(client, oracle):
    """The shortest output comes back first, from the last row."""
    tokens, expected = oracle.clear_case(12, 8)
    words = [[], [expected[5:7]], [expected[2:3]]]
    requests = [Request(tokens, len(expected), stop_words=each) for each in words]
    for reply, length in zip(client.generate(requests), (8, 7, 3), strict=True):
        assert_tokens(assert_outputs(reply)[0], expected[:length])
