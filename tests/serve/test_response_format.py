"""`response_format`: the answer fits, and is the best that does, or the request is refused.

https://github.com/NVIDIA/TensorRT/issues/4855
"""

import pytest

from fixtures.setups.server import served, served_in_bulk
from trtllm_gate.testkit.checks.guides import GRAMMAR, REGEX, SCHEMA
from trtllm_gate.testkit.clients.server.answers import assert_choices, assert_client_error
from trtllm_gate.testkit.scenarios.server import body, end_if_refused
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on, using

MAX_TOKENS = 48
WRAPPED = {"name": "answer", "strict": True, "schema": SCHEMA.source}
FORMATS = {
    "json": (SCHEMA, {"type": "json", "schema": SCHEMA.source}),
    "openai-schema": (SCHEMA, {"type": "json_schema", "json_schema": WRAPPED}),
    "regex": (REGEX, {"type": "regex", "regex": REGEX.source}),
    "ebnf": (GRAMMAR, {"type": "ebnf", "ebnf": GRAMMAR.source}),
}
NO_SUCH_TYPE = "literal_error"


def assert_guided(reader, prompt, answer, guide):
    (choice,) = assert_choices(answer)
    guide.assert_fits(choice.text, finished=choice.finishes[-1] == "stop")
    reader.after(prompt, guide=guide).assert_text(choice.text, MAX_TOKENS)


@pytest.mark.uses("chat", "--guided_decoding_backend")
@each_way
@pytest.mark.parametrize(
    "form", [using(f"response_format={FORMATS[it][1]['type']}", value=it) for it in FORMATS]
)
@on(served)
def test_a_chat_answer_fits(server, reader, form, stream):
    guide, response_format = FORMATS[form]
    answer = server.ask(
        **body(conversation(0), MAX_TOKENS, stream, response_format=response_format)
    )
    end_if_refused(server, answer, NO_SUCH_TYPE)
    assert_guided(reader, conversation(0), answer, guide)


@pytest.mark.uses("completions", "response_format", "--guided_decoding_backend")
@on(served)
def test_a_completion_fits(server, reader):
    guide, response_format = FORMATS["json"]
    answer = server.ask(**body(sentence(0), MAX_TOKENS, response_format=response_format))
    assert_guided(reader, sentence(0), answer, guide)


@on(served_in_bulk)
def test_with_no_guided_backend(server, reader, assert_still_serves):
    guide, response_format = FORMATS["json"]
    answer = server.ask(**body(conversation(0), MAX_TOKENS, response_format=response_format))
    if answer.error:
        assert_still_serves()
        assert_client_error(answer)
    else:
        assert_guided(reader, conversation(0), answer, guide)
