"""`--tool_parser` turns the model's text into tool calls, whether it is streamed or not.

https://github.com/NVIDIA/TensorRT-LLM/pull/16377
"""

import pytest

from fixtures.setups.parsing import WITH_A_TOOL_PARSER, parsing, parsing_alone
from trtllm_gate.testkit.checks.messages import assert_calls, assert_parsed
from trtllm_gate.testkit.clients.server.answers import assert_choices, assert_finishes_once
from trtllm_gate.testkit.clients.server.flags import choices_of
from trtllm_gate.testkit.models.scripts import MESSAGES, tools
from trtllm_gate.testkit.outcomes import fail, not_testable
from trtllm_gate.testkit.scenarios.parsing import (
    chat_for,
    parsers_with_no_script,
    require_parser,
    thought_for,
)
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.uses("--tool_parser", "tools")


@pytest.fixture(autouse=True)
def _tool_parser(server):
    require_parser(server, "tool_parser")


@each_way
@pytest.mark.parametrize("message", MESSAGES)
@on(*WITH_A_TOOL_PARSER)
def test_the_calls_are_parsed(server, message, stream):
    (choice,) = assert_choices(server.ask(**chat_for(server, message, stream, tools=tools())))
    assert_parsed(choice, thought_for(server), MESSAGES[message])
    assert_finishes_once(choice, "tool_calls" if MESSAGES[message].calls else "stop")


@pytest.mark.uses("n")
@on(parsing)
def test_each_of_n_samples_has_its_calls(server):
    request = chat_for(server, "two-calls", stream=False, tools=tools(), n=2, temperature=1)
    for choice in assert_choices(server.ask(**request), 2):
        assert_parsed(choice, thought_for(server), MESSAGES["two-calls"])


@each_way
@on(parsing)
def test_with_no_tools_there_are_no_calls(server, stream):
    (choice,) = assert_choices(server.ask(**chat_for(server, "one-call", stream)))
    assert_calls(choice, [])
    assert_finishes_once(choice, "stop")


@pytest.mark.uses("tool_choice=none")
@each_way
@on(parsing)
def test_tool_choice_none_gives_no_calls(server, stream):
    request = chat_for(server, "one-call", stream, tools=tools(), tool_choice="none")
    (choice,) = assert_choices(server.ask(**request))
    if choice.calls:
        assert_calls(choice, MESSAGES["one-call"].calls)
        fail("option-ignored", 'the answer has a tool call, though tool_choice is "none"')


@each_way
@on(parsing)
def test_a_call_that_is_cut_short_ends_with_length(server, stream):
    """A client runs a call only if the finish reason says so."""
    request = chat_for(server, "two-calls", stream, tools=tools())
    whole = server.ask(**request)
    assert_choices(whole)
    request["max_tokens"] = whole.usage["completion_tokens"] - 8
    (choice,) = assert_choices(server.ask(**request))
    assert_finishes_once(choice, "length")


@on(parsing)
def test_the_tools_and_a_calls_result_reach_the_template(server):
    """Each word is a token, so the usage counts what the template got."""
    request = chat_for(server, "no-call", stream=False)
    call = {"id": "call_1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    earlier = [
        {"role": "assistant", "content": "one", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "two three"},
    ]
    plain = server.ask(**request)
    full = server.ask(**request | {"messages": earlier + request["messages"], "tools": tools()})
    assert_choices(plain)
    assert_choices(full)
    added = ["get_weather", "search", "assistant", "one", "tool", "two", "three"]
    assert full.usage["prompt_tokens"] == plain.usage["prompt_tokens"] + len(added)


@pytest.mark.parametrize("setting", ["tool_parser", "reasoning_parser"])
@on(parsing_alone)
def test_every_parser_has_a_script(server, setting):
    """It names the parsers of a newer release among what was not tested."""
    names = choices_of(f"--{setting}")
    assert server.settings[setting] in names or not names
    if others := parsers_with_no_script(setting, names):
        not_testable(f"values of --{setting} with no test: {', '.join(others)}")
