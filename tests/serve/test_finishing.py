"""Stop strings and stop tokens, through the server."""

from fixtures.server import body, served
from fixtures.setups import on
from fixtures.stop_strings import NEVER, each_stop, each_way, stop_case
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.models.tokenizer import text_of
from trtllm_gate.testkit.server.answers import assert_choices, assert_finishes_once, assert_usage

pytestmark = on(served)


def ask(server, case, stream, **options):
    stops = [NEVER, case.stop]
    return server.ask(**body(case.prompt, len(case.tokens), stream, stop=stops, **options))


@each_way
@each_stop
def test_the_text_ends_before_a_stop_string(server, reader, kind, stream):
    case = stop_case(reader, kind)
    (choice,) = assert_choices(ask(server, case, stream))
    assert_finishes_once(choice, "stop")
    assert_text(choice.text, case.text_before, "stop-text")


@each_way
@each_stop
def test_nothing_after_a_stop_string_is_counted(server, reader, kind, stream):
    """The stop string's own tokens may count or not."""
    case = stop_case(reader, kind)
    answer = ask(server, case, stream)
    assert_choices(answer)
    assert_usage(
        answer, len(reader.tokens_of(case.prompt)), *range(case.needed - 2, case.needed + 1)
    )


@each_way
def test_a_stop_token(server, reader, stream):
    prompt, tokens = reader.clear_case(lambda tokens: tokens[5] not in tokens[:5])
    answer = server.ask(**body(prompt, len(tokens), stream, stop_token_ids=[tokens[5]]))
    (choice,) = assert_choices(answer)
    assert_finishes_once(choice, "stop")
    assert_text(choice.text, text_of(tokens[:5]), "stop-text")
