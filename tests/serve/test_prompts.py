"""Fields that decide which tokens the model reads. The usage counts them, and the text fits."""

import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.server.answers import assert_choices, assert_usage
from trtllm_gate.testkit.models.tokenizer import BEGIN_ID
from trtllm_gate.testkit.scenarios.server import body, each_endpoint
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = on(served)

LENGTH = 6


@pytest.fixture
def assert_reads(server, reader):
    def check(tokens, prompt, **fields):
        answer = server.ask(**body(prompt, LENGTH, **fields))
        (choice,) = assert_choices(answer)
        assert_usage(answer, len(tokens), LENGTH)
        reader.after(tokens).assert_text(choice.text, LENGTH)

    return check


@pytest.mark.uses("completions", "add_special_tokens=off")
def test_a_completion_without_special_tokens(assert_reads, reader):
    assert_reads(reader.tokens_of(sentence(0))[1:], sentence(0), add_special_tokens=False)


@pytest.mark.uses("chat", "add_special_tokens")
def test_a_chat_with_special_tokens_on_top_of_its_template(assert_reads, reader):
    messages = conversation(0)
    assert_reads([BEGIN_ID, *reader.tokens_of(messages)], messages, add_special_tokens=True)


@pytest.mark.uses("truncate_prompt_tokens")
@each_endpoint
def test_a_truncated_prompt_keeps_its_end(assert_reads, reader, make):
    last = reader.tokens_of(make(0))[-4:]
    assert_reads(last, make(0), truncate_prompt_tokens=4, add_special_tokens=False)


@pytest.mark.uses("content=text")
def test_content_as_a_list_of_parts(assert_reads, reader):
    messages = conversation(0)
    in_parts = [
        each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages
    ]
    assert_reads(reader.tokens_of(messages), in_parts)


@pytest.mark.uses("chat_template")
def test_a_template_of_the_requests_own(assert_reads, reader):
    """`chat_template_kwargs` is how clients switch a model's thinking off."""
    assert_reads(
        reader.tokens_of("the sun and the moon"),
        [{"role": "user", "content": "the sun"}],
        chat_template="{{ bos_token }}{{ messages[0].content }} and {{ other }}",
        chat_template_kwargs={"other": "the moon"},
    )


@pytest.mark.uses("add_generation_prompt=off")
@each_way
def test_the_last_message_goes_on(server, reader, stream):
    """With no generation prompt the answer keeps that message's role, and `echo` repeats it."""
    messages = conversation(0)
    said = messages[-1]["content"]
    request = body(messages, LENGTH, stream, add_generation_prompt=False, echo=True)
    (choice,) = assert_choices(server.ask(**request))
    assert_text(choice.text[: len(said)], said)
    rendered = reader.tokenizer.apply_chat_template(messages, tokenize=False)
    tokens = reader.tokenizer.encode(rendered, add_special_tokens=False)
    reader.after(tokens).assert_text(choice.text[len(said) :], LENGTH)
    assert choice.roles == [messages[-1]["role"]]
