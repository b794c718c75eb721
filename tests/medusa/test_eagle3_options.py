"""Eagle3 in its default form has a sampler of its own. Each option has its effect or is refused."""

from dataclasses import replace

import pytest

from fixtures.setups.eagle3 import eagle3
from trtllm_gate.testkit.checks.refusals import end_if_refused
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.effects import assert_effect, assert_unharmed
from trtllm_gate.testkit.scenarios.sampling_options import OPTIONS
from trtllm_gate.testkit.setups import on

pytestmark = on(eagle3)


def reply_among_neighbours(client, oracle, request):
    neighbours = [Request(prompt(oracle.model, 9, seed), 48) for seed in (61, 62)]
    before, reply, after = client.generate([neighbours[0], request, neighbours[1]])
    assert_unharmed(oracle, neighbours, [before, after])
    return reply


@pytest.mark.parametrize(
    "name", ["embedding_bias", "bad_tokens", "repetition_penalty", "min_tokens_above_the_prompt"]
)
def test_an_option(client, oracle, name):
    case = OPTIONS[name].case(oracle, variant=0)
    reply = reply_among_neighbours(client, oracle, case.request)
    end_if_refused(client, reply, *OPTIONS[name].fields)
    assert_effect(oracle, case, reply)


@pytest.mark.parametrize("value", ["log_probs", pytest.param("logits", marks=pytest.mark.extended)])
def test_a_value_for_each_token(client, oracle, value):
    request = replace(Request(prompt(oracle.model, 9, seed=63), 12), **{value: True})
    reply = reply_among_neighbours(client, oracle, request)
    end_if_refused(client, reply, value)
    oracle.assert_answers([request], [reply])
