"""Every field of a request is accepted. A release that drops one breaks each client that sends it.

These values leave a greedy answer as it is. Other files test what the fields do.
"""

import importlib

import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.models.tokenizer import text_of
from trtllm_gate.testkit.outcomes import not_testable
from trtllm_gate.testkit.scenarios.request_fields import CHAT_FIELDS, TEXT_FIELDS
from trtllm_gate.testkit.scenarios.server import body, each_endpoint, end_if_refused
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.setups import on

pytestmark = on(served)

FIELDS = {sentence: TEXT_FIELDS, conversation: CHAT_FIELDS}
CASES = [
    pytest.param(make, name, id=f"{label}-{name}", marks=pytest.mark.uses(name.partition(".")[0]))
    for make, label in ((sentence, "text"), (conversation, "chat"))
    for name in FIELDS[make]
]


def assert_unchanged_by(server, reader, make, fields):
    prompt, tokens = reader.clear_case(make_prompt=make)
    answer = server.ask(**body(prompt, 4) | fields)
    end_if_refused(server, answer, *fields)
    (choice,) = assert_choices(answer)
    assert_text(choice.text, text_of(tokens[:4]))


@pytest.mark.parametrize(("make", "name"), CASES)
def test_a_field_is_accepted(server, reader, make, name):
    assert_unchanged_by(server, reader, make, FIELDS[make][name])


@each_endpoint
def test_the_releases_other_fields_take_their_defaults(server, reader, make):
    """It names a newer release's fields among what was not tested."""
    protocol = importlib.import_module("tensorrt_llm.serve.openai_protocol")
    request = protocol.CompletionRequest if make is sentence else protocol.ChatCompletionRequest
    listed = {name for fields in FIELDS[make].values() for name in fields}
    listed |= {"model", "prompt", "messages", "max_completion_tokens"}
    others = {name: field for name, field in request.model_fields.items() if name not in listed}
    plain = str | int | float | None
    defaults = {name: it.default for name, it in others.items() if isinstance(it.default, plain)}
    assert_unchanged_by(server, reader, make, defaults)
    if others:
        not_testable(f"request fields with no test: {', '.join(sorted(others))}")
