"""Text in and text out, on the `LLM` class."""

import pytest
import torch

from fixtures.setups.text import with_text
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.guides import Guide
from trtllm_gate.testkit.checks.outputs import assert_outputs, assert_tokens
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.tokenizer import (
    BEGIN_ID,
    BROKEN,
    SIZE,
    TURN_ID,
    splits_a_character,
    text_of,
)
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.text import guided, sentence, write
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = on(with_text)

# Upstream has two ways to decode a stream, and takes its own when spaces are not to be added.
each_decoder = pytest.mark.parametrize("spaces", [True, False], ids=["library", "own"])
# With these, a stream's second response begins with a token that means something else alone.
CONTEXTS = {"split-character": "(日本語){3}", "leading-space": "[a-z]( [a-z]){16}"}


def as_it_was_read(client, text, max_tokens, **sampling):
    """The tokens that the `LLM` made of this text, and its output."""
    reply = client.ask(Request(text, max_tokens, sampling=sampling))
    (output,) = assert_outputs(reply)
    return list(reply.result.prompt_token_ids), output


@each_way
@each_decoder
@pytest.mark.parametrize("context", CONTEXTS)
def test_tokens_are_decoded_in_context(client, context, spaces, stream):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/14312"""
    guide = Guide("regex", CONTEXTS[context], CONTEXTS[context])
    options = {"spaces_between_special_tokens": spaces, **guided(guide)}
    (output,) = write(client, sentence(0), 40, stream, **options)
    assert_text(output.text, text_of(output.tokens))
    guide.assert_fits(output.text, finished=True)
    if stream:
        assert_happened(
            1 < len(output.chunks) < len(output.tokens), "responses bring several tokens"
        )


def test_whole_text(client, reader):
    prompt, tokens = reader.clear_case(splits_a_character)
    seen, output = as_it_was_read(client, prompt, len(tokens))
    assert seen == reader.tokens_of(prompt)
    assert_tokens(output, tokens)
    assert output.text == text_of(tokens)


@each_decoder
def test_a_long_stream_adds_up(client, reader, spaces):
    (output,) = write(client, sentence(0), 100, True, spaces_between_special_tokens=spaces)
    reader.after(sentence(0)).assert_tokens(output.tokens, ended=False)
    assert_text(output.text, text_of(output.tokens))


def has_only_repeats(text, expected):
    """Whether `text` holds all of `expected` in its order, and no other character."""
    rest = iter(text)
    return set(text) <= set(expected) and all(each in rest for each in expected.rstrip(BROKEN))


@each_way
def test_each_of_n_outputs_has_its_own_text(client, reader, stream):
    for output in write(client, sentence(0), 20, stream, n=3, top_k=4):
        reader.after(sentence(0), top_k=4).assert_tokens(output.tokens, ended=False)
        expected = text_of(output.tokens)
        with go_on():
            if len(output.text) > len(expected) and has_only_repeats(output.text, expected):
                fail("stream-repeats", f"pieces of {expected!r} came again in {output.text!r}")
            assert_text(output.text, expected)


@each_way
@pytest.mark.parametrize("skip", [True, False], ids=["skipped", "kept"])
def test_special_tokens_in_the_output(client, skip, stream):
    bias = torch.zeros(SIZE)
    bias[TURN_ID] = 100
    (output,) = write(client, sentence(0), 3, stream, skip_special_tokens=skip, embedding_bias=bias)
    assert_happened(TURN_ID in output.tokens, "the output has a special token")
    assert_text(output.text, text_of(output.tokens, keep_special=not skip))


def test_a_prompt_without_special_tokens(client, reader):
    begin, *words = reader.tokens_of(sentence(0))
    seen, output = as_it_was_read(client, sentence(0), 4, add_special_tokens=False)
    assert (begin, seen) == (BEGIN_ID, words)
    reader.after(words).assert_tokens(output.tokens, ended=False)


def test_a_truncated_prompt_keeps_its_end(client, reader):
    prompt = sentence(0, words=12)
    options = {"truncate_prompt_tokens": 5, "add_special_tokens": False}
    seen, output = as_it_was_read(client, prompt, 4, **options)
    assert seen == reader.tokens_of(prompt)[-5:]
    reader.after(seen).assert_tokens(output.tokens, ended=False)


def test_no_text_unless_it_is_wanted(client, reader):
    prompt, tokens = reader.clear_case()
    (output,) = write(client, prompt, len(tokens), detokenize=False)
    assert_tokens(output, tokens)
    assert output.text == ""
