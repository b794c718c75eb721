"""Stop strings and stop tokens, through the server."""

import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_ends_at_its_stop,
    assert_finishes_once,
    assert_usage,
    has_usage,
)
from trtllm_gate.testkit.models.tokenizer import text_of
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.server import body, each_endpoint
from trtllm_gate.testkit.scenarios.stop_strings import NEVER, each_stop, stop_case
from trtllm_gate.testkit.scenarios.text import conversation
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = on(served)


def ask(server, case, stream, **options):
    stops = [NEVER, case.stop]
    return server.ask(**body(case.prompt, len(case.tokens), stream, stop=stops, **options))


@pytest.mark.uses("stop")
@each_way
@each_stop
def test_the_text_ends_before_a_stop_string(server, reader, kind, stream):
    case = stop_case(reader, kind)
    (choice,) = assert_choices(ask(server, case, stream))
    assert_ends_at_its_stop(choice)
    if choice.text in [case.text_before + case.stop[:end] for end in range(1, len(case.stop))]:
        fail("stop-string-begun", f"the text {choice.text!r} has the beginning of {case.stop!r}")
    assert_text(choice.text, case.text_before, "stop-text")


@pytest.mark.uses("stop")
@each_way
@each_stop
def test_nothing_after_a_stop_string_is_counted(server, reader, kind, stream):
    """The stop string's own tokens may count or not."""
    case = stop_case(reader, kind)
    answer = ask(server, case, stream)
    assert_ends_at_its_stop(*assert_choices(answer))
    prompt_tokens, most = len(reader.tokens_of(case.prompt)), len(case.tokens)
    if most > case.needed and has_usage(answer, prompt_tokens, most):
        fail("counted-past-stop", f"it counts all {most} tokens, and stopped at {case.needed}")
    assert_usage(answer, prompt_tokens, *range(case.needed - 2, case.needed + 1))


@pytest.mark.uses("stop_token_ids")
@each_way
def test_a_stop_token(server, reader, stream):
    prompt, tokens = reader.clear_case(lambda tokens: tokens[5] not in tokens[:5])
    answer = server.ask(**body(prompt, len(tokens), stream, stop_token_ids=[tokens[5]]))
    (choice,) = assert_choices(answer)
    assert_finishes_once(choice, "stop")
    assert_text(choice.text, text_of(tokens[:5]), "stop-text")


@pytest.mark.uses("stop")
@pytest.mark.parametrize("keep", [False, True], ids=["cut", "kept"])
@each_endpoint
def test_a_stop_string_that_is_not_in_a_list(server, reader, make, keep):
    """Its last letter comes earlier too, where a server that loops over the string would stop."""
    prompt, tokens = reader.clear_case(two_letter_stop, make)
    stop = two_letter_stop(tokens)
    answer = server.ask(**body(prompt, len(tokens), stop=stop, include_stop_str_in_output=keep))
    (choice,) = assert_choices(answer)
    before = text_of(tokens).partition(stop)[0]
    assert_text(choice.text, before + stop if keep else before, "stop-text")
    assert_finishes_once(choice, "stop")


def two_letter_stop(tokens):
    """The first pair of characters that is new to the text, though its second one is not."""
    text = text_of(tokens[:-1])
    for at in range(2, len(text) - 1):
        pair = text[at : at + 2]
        if pair.isascii() and text.index(pair) == at and pair[1] in text[:at]:
            return pair
    return None


@pytest.mark.uses("chat", "stop_token_ids")
def test_a_stop_token_in_a_chat(server, reader):
    messages, tokens = reader.clear_case(lambda tokens: tokens[5] not in tokens[:5], conversation)
    (choice,) = assert_choices(server.ask(**body(messages, 12, stop_token_ids=[tokens[5]])))
    assert_finishes_once(choice, "stop")
    assert_text(choice.text, text_of(tokens[:5]), "stop-text")
