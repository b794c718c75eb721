"""The end token, and the fields that overrule it. The tiny model gives it only under a bias."""

import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_finishes_once,
    assert_usage,
)
from trtllm_gate.testkit.models.tokenizer import END_ID, SPECIAL
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.server import body, each_endpoint
from trtllm_gate.testkit.setups import on

pytestmark = [on(served), pytest.mark.usefixtures("alone")]

EAGER_TO_END = {"logit_bias": {str(END_ID): 100}}


@pytest.mark.uses("logit_bias")
@each_endpoint
def test_the_end_token_ends_the_answer(server, make):
    (choice,) = assert_choices(server.ask(**body(make(0), 8, **EAGER_TO_END)))
    assert_finishes_once(choice, "stop")
    assert_text(choice.text, "")


@pytest.mark.uses("ignore_eos")
@pytest.mark.parametrize("skip", [True, False], ids=["skipped", "shown"])
@each_endpoint
def test_ignore_eos(server, reader, make, skip):
    request = body(make(0), 3, ignore_eos=True, skip_special_tokens=skip, **EAGER_TO_END)
    answer = server.ask(**request)
    (choice,) = assert_choices(answer)
    assert_usage(answer, len(reader.tokens_of(make(0))), 3)
    assert_finishes_once(choice, "length")
    assert_text(choice.text.replace(" ", ""), "" if skip else SPECIAL[END_ID] * 3)


@pytest.mark.uses("min_tokens")
@each_endpoint
def test_min_tokens(server, reader, make):
    """It exceeds the prompt's length, to tell a release that counts the prompt from one that
    ignores the field.

    https://github.com/NVIDIA/TensorRT-LLM/issues/10824
    """
    least = len(reader.tokens_of(make(0))) + 8
    answer = server.ask(**body(make(0), least, min_tokens=least, **EAGER_TO_END))
    assert_choices(answer)
    if (count := answer.usage["completion_tokens"]) != least:
        # The end token comes as soon as it may, and is counted or not.
        signatures = dict.fromkeys([0, 1], "option-ignored") | dict.fromkeys(
            [8, 9], "prompt-counted"
        )
        signature = signatures.get(count, "wrong-length")
        fail(signature, f"with min_tokens = {least}, it gave {count} token(s)")
