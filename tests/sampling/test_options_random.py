"""Samples follow the distribution that was asked for, and a seed decides them."""

from dataclasses import replace

import pytest

from fixtures.setups.common import not_simulated
from fixtures.setups.executor import llama
from fixtures.setups.llm import defaults, pytorch, tensorrt
from trtllm_gate.testkit.checks.draws import assert_drawn_fairly, assert_same_draws, ranks
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.refusals import end_if_refused
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.effects import all_draws, assert_obeyed
from trtllm_gate.testkit.scenarios.features import require_sampling
from trtllm_gate.testkit.scenarios.values import HOT
from trtllm_gate.testkit.setups import on

DISTRIBUTIONS = {
    "plain": {"top_p": 1.0},
    "cold": {"top_p": 1.0, "temperature": 0.5},
    "hot": {"top_p": 1.0, "temperature": 2.5},
    "top_k": {"top_k": 6, "temperature": 5.0},
    "top_k-cold": {"top_k": 100, "temperature": 0.5},
    "top_p": {"top_p": 0.5, "temperature": 2.5},
}
COIN = {"top_k": 2, "temperature": 999.0}


def many(model, sampling, count=8, length=20):
    """Sampled requests with a seed each, since the C++ decoder may give all the same one."""
    return [
        Request(prompt(model, 6, seed), length, sampling=sampling | {"seed": 1000 * seed})
        for seed in range(1, count + 1)
    ]


def assert_fair(oracle, sampling, requests, replies):
    assert_obeyed(oracle, requests, replies)
    assert_drawn_fairly(sampling, *all_draws(oracle, requests, replies))


@pytest.mark.parametrize("sampling", DISTRIBUTIONS.values(), ids=DISTRIBUTIONS)
@on(llama, tensorrt, pytorch)
def test_distribution(client, oracle, sampling):
    requests = many(oracle.model, sampling)
    assert_fair(oracle, sampling, requests, client.generate(requests))


@on(llama, tensorrt, pytorch, defaults)
def test_two_temperatures_in_one_batch(client, oracle):
    cold, hot = (many(oracle.model, DISTRIBUTIONS[name], count=4) for name in ("cold", "hot"))
    replies = client.generate([each for pair in zip(cold, hot, strict=True) for each in pair])
    with go_on():
        assert_fair(oracle, DISTRIBUTIONS["cold"], cold, replies[::2])
    assert_fair(oracle, DISTRIBUTIONS["hot"], hot, replies[1::2])


@on(pytorch)
def test_a_temperature_alone(client, oracle):
    """A release that takes this for greedy decoding says so, by refusing n > 1."""
    sampling = {"temperature": 2.5}
    request = Request(prompt(oracle.model, 6, seed=0), 20, n=4, sampling=sampling)
    (reply,) = client.generate([request])
    end_if_refused(client, reply, "temperature")
    assert_fair(oracle, sampling, [request], [reply])


@on(llama, tensorrt, pytorch)
def test_top_k_reaches_its_last_token(client, oracle):
    """A third of the draws should be the third best. Rounding makes a few look so in any case."""
    requests = many(oracle.model, {"top_k": 3, "temperature": 999.0})
    drawn = ranks(*all_draws(oracle, requests, client.generate(requests)))
    if drawn.count(3) < len(drawn) / 10:
        message = f"with top_k=3, {drawn.count(3)} of {len(drawn)} draws are the third best"
        fail("wrong-distribution", message)


@on(llama, tensorrt, pytorch)
def test_seeds_give_different_samples(client, model):
    same_prompt = [replace(each, prompt=[5, 6, 7]) for each in many(model, HOT, count=4, length=8)]
    assert_all_different([assert_complete(reply, 8)[0] for reply in client.generate(same_prompt)])


@pytest.mark.parametrize("company", ["alone", "reversed", "top_k-crowd", "top_p-crowd"])
@on(llama, tensorrt, not_simulated(pytorch))
def test_a_seed_gives_the_same_sample(client, oracle, company):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/1742"""
    seeded = many(oracle.model, COIN, count=12, length=6)
    first = client.generate(seeded)
    if company == "alone":
        again = [client.generate([request])[0] for request in seeded]
    elif company == "reversed":
        again = client.generate(seeded[::-1])[::-1]
    else:
        again = among_unseeded_requests(client, seeded, COIN if company == "top_k-crowd" else HOT)
    assert_obeyed(oracle, seeded * 2, first + again)
    samples = []
    for request, *replies in zip(seeded, first, again, strict=True):
        one, other = (assert_complete(reply, 6)[0].tokens for reply in replies)
        samples.append((one, other, oracle.reference.logits(request.prompt, one)))
    assert_same_draws(samples, COIN["top_k"], oracle.tolerance)
    require_sampling(client, oracle.model)


def among_unseeded_requests(client, seeded, sampling):
    """Send the seeded requests within a crowd, and give their replies.

    There are more requests than slots, so some start late, in a slot that another has left.
    """
    stride = client.max_batch_size // len(seeded) + 2
    size = stride * len(seeded)
    crowd = [Request([5 + i], 1 + i % 4, sampling=sampling) for i in range(size)]
    crowd[stride - 1 :: stride] = seeded
    return client.generate(crowd)[stride - 1 :: stride]
