"""`/v1/responses`: its text, its usage, its stored conversations and its parsers."""

import pytest

from fixtures.setups.parsing import parsing, qwen3
from fixtures.setups.server import served
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.messages import assert_parsed
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_finishes_once,
    choice_in,
)
from trtllm_gate.testkit.models.scripts import MESSAGES, tools
from trtllm_gate.testkit.models.tokenizer import BROKEN, text_of
from trtllm_gate.testkit.outcomes import fail, unsupported
from trtllm_gate.testkit.scenarios.parsing import cue_for, require_parser, thought_for
from trtllm_gate.testkit.scenarios.text import conversation
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.uses("responses")


def respond(server, given, max_tokens, **fields):
    """The answer as it came, and its final object."""
    answer = server.ask(input=given, max_output_tokens=max_tokens, temperature=0, **fields)
    if answer.status == 404 and server.status_of("get", "/v1/responses") == 404:
        unsupported("this release's server has no /v1/responses")  # or a GET would get 405
    (choice,) = assert_choices(answer)
    if answer.response is None:
        fail("no-final-event", "the stream ended without the whole response")
    return choice, answer.response


def question(seed):
    """A system message and a user's."""
    return conversation(seed)[:2]


def respond_to(server, messages, max_tokens, **fields):
    instructions, text = (message["content"] for message in messages)
    return respond(server, text, max_tokens, instructions=instructions, **fields)


def require_a_store(server):
    if server.settings.get("num_postprocess_workers"):
        unsupported("a server with post-processing workers stores no responses")


@each_way
@on(served)
def test_the_text(server, reader, stream):
    """Upstream strips the white space around it."""
    messages, tokens = reader.clear_case(make_prompt=question)
    choice, response = respond_to(server, messages, len(tokens), stream=stream)
    expected = text_of(tokens).rstrip(BROKEN).strip()
    for text in (choice.text, choice_in(response).text):
        assert_text(text.rstrip(BROKEN).strip(), expected)
    assert_finishes_once(choice_in(response), "incomplete")


@each_way
@on(served)
def test_the_usage(server, reader, stream):
    usage = respond_to(server, question(0), 5, stream=stream)[1].get("usage")
    if not usage:
        fail("missing-usage", "the response has no usage")
    counts = [usage[f"{kind}_tokens"] for kind in ("input", "output", "total")]
    prompt = len(reader.tokens_of(question(0)))
    if counts != [prompt, 5, prompt + 5]:
        fail("wrong-usage", f"the usage is {counts}, not {[prompt, 5, prompt + 5]}")


@on(served)
def test_input_as_a_list_of_messages(server, reader):
    messages, tokens = reader.clear_case(make_prompt=conversation)
    choice, _ = respond(server, messages, len(tokens))
    assert_text(choice.text.rstrip(BROKEN).strip(), text_of(tokens).rstrip(BROKEN).strip())


@on(served)
def test_a_conversation_goes_on_from_a_stored_response(server):
    """It gets the same answer as the whole conversation does in a chat."""
    require_a_store(server)
    first, response = respond(server, "the sun", 6)
    second, _ = respond(server, "the moon", 1, previous_response_id=response["id"])
    said = [("user", "the sun"), ("assistant", first.text), ("user", "the moon")]
    whole, _ = respond(server, [{"role": role, "content": text} for role, text in said], 1)
    assert_text(second.text, whole.text)


@on(served)
def test_a_stored_response_can_be_fetched_and_deleted(server):
    require_a_store(server)
    choice, response = respond(server, "the sun", 6)
    path = f"/v1/responses/{response['id']}"
    assert_text(choice_in(server.get(path)).text, choice.text)
    assert [server.status_of(method, path) for method in ("delete", "get")] == [200, 404]


@pytest.mark.uses("--tool_parser")
@each_way
@on(parsing, qwen3)
def test_thoughts_and_tool_calls(server, stream):
    require_parser(server, "tool_parser")
    functions = [{"type": "function", "strict": False, **tool["function"]} for tool in tools()]
    cue = cue_for(server, "text-and-call")
    _, response = respond(server, cue, 256, tools=functions, stream=stream)
    with go_on():
        assert_finishes_once(choice_in(response), "completed")
    assert_parsed(choice_in(response), thought_for(server), MESSAGES["text-and-call"])
