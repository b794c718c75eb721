"""A value at the edge of its range is served or refused, and harms no other request."""

import pytest

from fixtures.setups.llm import no_flashinfer, pytorch, tiny_pytorch
from trtllm_gate.testkit.checks.refusals import end_if_refused
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.effects import assert_obeyed, assert_unharmed
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.needs("sampling-options")


def assert_served_or_refused(client, oracle, field, **sampling):
    prompts = [prompt(oracle.model, 9, seed) for seed in range(80, 90)]
    neighbour = Request(prompts.pop(), 48)
    requests = [Request(tokens, 32, sampling=sampling) for tokens in prompts]
    first, *replies = client.generate([neighbour, *requests])
    assert_unharmed(oracle, [neighbour], [first])
    end_if_refused(client, replies[0], field)
    assert_obeyed(oracle, requests, replies)


@on(tiny_pytorch, no_flashinfer)
def test_a_temperature_just_above_0(client, oracle):
    """Only the best token can be drawn, and dividing the logits by it must not overflow.

    The model stays tiny: by its source, FlashInfer 0.6's softmax overflows at this temperature
    for a vocabulary of 24,576 tokens or more.
    """
    assert_served_or_refused(client, oracle, "temperature", temperature=1e-12, top_k=50)


@on(pytorch, no_flashinfer)
def test_top_p_just_below_1(client, oracle):
    """In float32, all of a row's probabilities may add up to less than that."""
    assert_served_or_refused(client, oracle, "top_p", top_p=0.9999999)
