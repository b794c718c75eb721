"""Values that a server may serve or refuse, but must survive.

Known issues kill it, which costs starts, so these tests use the extended setup.
"""

import pytest

from fixtures.setups.server import served_in_bulk
from trtllm_gate.testkit.clients.server.answers import assert_choices, assert_client_error
from trtllm_gate.testkit.models.tokenizer import SIZE
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.setups import on

pytestmark = on(served_in_bulk)

AT_THE_EDGE = (
    {"seed": -1},  # other servers take it for "any seed"
    {"seed": 2**63 - 1},
    {"max_tokens": 2**31},
    {"top_k": 2**31},
    {"temperature": 1, "top_k": SIZE + 1},
    {"temperature": 1, "top_p": 0},
    {"temperature": 1e-6},
    {"stop_token_ids": [SIZE + 7]},
)


@pytest.fixture
def assert_survives(server, reader, assert_still_serves):
    prompt, tokens = reader.clear_case()

    def check(fields):
        answer = server.ask(**body(prompt, 4, stop_token_ids=[tokens[3]]) | fields)
        assert_still_serves()
        if answer.error:
            assert_client_error(answer)
        else:
            assert_choices(answer)

    return check


def test_numbers_at_the_edge(assert_survives):
    for fields in AT_THE_EDGE:
        assert_survives(fields)


def test_an_empty_stop_string(assert_survives):
    assert_survives({"stop": ""})


def test_more_log_probs_than_there_are_tokens(assert_survives):
    assert_survives({"logprobs": SIZE + 1})
