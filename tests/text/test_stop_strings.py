"""Stop strings on and off the boundaries of tokens, on the `LLM` class."""

from fixtures.llm_text import with_text, write
from fixtures.setups import on
from fixtures.stop_strings import NEVER, each_stop, each_way, stop_case
from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.outputs import assert_finish
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.models.tokenizer import text_of

pytestmark = on(with_text)


@each_way
@each_stop
def test_the_text_ends_before_it(llm, reader, kind, stream):
    case = stop_case(reader, kind)
    (output,) = write(llm, case.prompt, len(case.tokens), stream, stop=[NEVER, case.stop])
    assert_finish([output], "stop")
    assert_text(output.text, case.text_before, "stop-text")
    assert output.stop_reason == case.stop


@each_stop
def test_it_can_be_kept(llm, reader, kind):
    case = stop_case(reader, kind)
    options = {"stop": case.stop, "include_stop_str_in_output": True}
    (output,) = write(llm, case.prompt, len(case.tokens), **options)
    assert_text(output.text, case.text_before + case.stop, "stop-text")


@each_stop
def test_generation_ends_with_it(llm, reader, kind):
    case = stop_case(reader, kind)
    (output,) = write(llm, case.prompt, len(case.tokens), stop=case.stop)
    if len(output.tokens) > case.needed:
        message = f"{case.needed} tokens complete {case.stop!r}, and {len(output.tokens)} came"
        raise CheckFailed("stop", message)


@each_way
def test_one_that_is_only_begun_holds_nothing_back(llm, reader, stream):
    case = stop_case(reader, "two-tokens")
    (output,) = write(llm, case.prompt, len(case.tokens), stream, stop=case.stop + NEVER)
    assert_finish([output], "length")
    assert_text(output.text, text_of(case.tokens))


def test_one_in_the_prompt_stops_nothing(llm, reader):
    prompt, tokens = reader.clear_case()
    (output,) = write(llm, prompt, len(tokens), stop=prompt)
    assert_finish([output], "length")
    assert_text(output.text, text_of(tokens))
