"""Stop strings on and off the boundaries of tokens, on the `LLM` class."""

from fixtures.setups.text import with_text
from trtllm_gate.testkit.checks.outputs import assert_finish, assert_tokens
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.models.tokenizer import text_of
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.stop_strings import NEVER, each_stop, stop_case
from trtllm_gate.testkit.scenarios.text import write
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = on(with_text)


@each_way
@each_stop
def test_the_text_ends_before_it(client, reader, kind, stream):
    case = stop_case(reader, kind)
    (output,) = write(client, case.prompt, len(case.tokens), stream, stop=[NEVER, case.stop])
    assert_finish([output], "stop")
    assert_text(output.text, case.text_before, "stop-text")
    assert output.stop_reason == case.stop


@each_stop
def test_it_can_be_kept(client, reader, kind):
    case = stop_case(reader, kind)
    options = {"stop": case.stop, "include_stop_str_in_output": True}
    (output,) = write(client, case.prompt, len(case.tokens), **options)
    assert_text(output.text, case.text_before + case.stop, "stop-text")


@each_stop
def test_generation_ends_with_it(client, reader, kind):
    case = stop_case(reader, kind)
    (output,) = write(client, case.prompt, len(case.tokens), stop=case.stop)
    assert_text(output.text, case.text_before, "stop-text")
    assert_tokens(output, case.tokens[: len(output.tokens)])
    if len(output.tokens) > case.needed:
        message = f"{case.needed} tokens complete {case.stop!r}, and {len(output.tokens)} came"
        fail("stop", message)


@each_way
def test_one_that_is_only_begun_holds_nothing_back(client, reader, stream):
    case = stop_case(reader, "two-tokens")
    (output,) = write(client, case.prompt, len(case.tokens), stream, stop=case.stop + NEVER)
    assert_finish([output], "length")
    assert_text(output.text, text_of(case.tokens))


def test_one_in_the_prompt_stops_nothing(client, reader):
    prompt, tokens = reader.clear_case()
    (output,) = write(client, prompt, len(tokens), stop=prompt)
    assert_finish([output], "length")
    assert_text(output.text, text_of(tokens))
