"""`logit_bias` is added to the logits of the tokens that it names, and of no others."""

import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.text import Continuations, assert_text
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.models.tokenizer import PIECES, text_of
from trtllm_gate.testkit.scenarios.option_cases import bias_for
from trtllm_gate.testkit.scenarios.server import body, each_endpoint
from trtllm_gate.testkit.setups import on

pytestmark = [on(served), pytest.mark.usefixtures("alone"), pytest.mark.uses("logit_bias")]


@each_endpoint
def test_a_bias_of_100_forces_a_token(server, make):
    token = PIECES.index(b"moon")
    (choice,) = assert_choices(server.ask(**body(make(0), 3, logit_bias={str(token): 100})))
    assert_text(choice.text, "moon" * 3)


@each_endpoint
def test_a_ban_and_many_small_biases(server, reader, oracle, make):
    prompt, unbiased = reader.clear_case(make_prompt=make)
    values = dict.fromkeys(range(50, 130, 2), 1.5) | {unbiased[0]: -100}
    request = body(prompt, len(unbiased), logit_bias={str(t): each for t, each in values.items()})
    (choice,) = assert_choices(server.ask(**request))
    bias, logits = bias_for(oracle.model, values).numpy(), reader.after(prompt).logits
    biased = Continuations(lambda tokens: logits(tokens) + bias, oracle.tolerance)
    biased.assert_text(choice.text, len(unbiased))
    assert_happened(choice.text != text_of(unbiased), "the bias changes the text")
