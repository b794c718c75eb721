"""`--reasoning_parser` keeps the model's thought apart from its answer."""

import pytest

from fixtures.setups.parsing import WITH_A_REASONING_PARSER
from trtllm_gate.testkit.checks.messages import assert_parsed
from trtllm_gate.testkit.clients.server.answers import assert_choices, assert_finishes_once
from trtllm_gate.testkit.models.scripts import MESSAGES, THOUGHT, Message
from trtllm_gate.testkit.scenarios.parsing import chat_for, cut_after, require_parser
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = [on(*WITH_A_REASONING_PARSER), each_way, pytest.mark.uses("--reasoning_parser")]


@pytest.fixture(autouse=True)
def _reasoning_parser(server):
    require_parser(server, "reasoning_parser")


def test_the_thought_is_kept_apart(server, stream):
    """Both parts have a "<" that begins no tag."""
    (choice,) = assert_choices(server.ask(**chat_for(server, "no-call", stream)))
    assert_parsed(choice, THOUGHT, MESSAGES["no-call"])
    assert_finishes_once(choice, "stop")


@pytest.mark.parametrize("thought", ["Is 2 < 3", "Is 2 <"], ids=["at-a-word", "at-a-bracket"])
def test_a_thought_that_is_cut_short_is_no_answer(server, thought, stream):
    """A stream holds "<" back in case a tag follows, and must give it up at the end."""
    (choice,) = assert_choices(server.ask(**cut_after(server, thought, stream)))
    assert_parsed(choice, thought, Message())
    assert_finishes_once(choice, "length")
