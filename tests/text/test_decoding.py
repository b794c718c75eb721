"""Text in and text out, on the `LLM` class."""

import pytest
import torch

from fixtures.llm_text import guided, with_text, write
from fixtures.setups import on
from fixtures.stop_strings import each_way
from fixtures.tokenizer import sentence
from trtllm_gate.testkit.checks.guides import Guide
from trtllm_gate.testkit.checks.outputs import assert_tokens
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.models.tokenizer import (
    BEGIN_ID,
    SIZE,
    TURN_ID,
    splits_a_character,
    text_of,
)

pytestmark = on(with_text)

# Upstream has two ways to decode a stream, and takes its own when spaces are not to be added.
each_decoder = pytest.mark.parametrize("spaces", [True, False], ids=["library", "own"])
# With these, a stream's second response begins with a token that means something else alone.
CONTEXTS = {"split-character": "(日本語){3}", "leading-space": "[a-z]( [a-z]){16}"}


@each_way
@each_decoder
@pytest.mark.parametrize("context", CONTEXTS)
def test_tokens_are_decoded_in_context(llm, context, spaces, stream):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/14312"""
    guide = Guide("regex", CONTEXTS[context], CONTEXTS[context])
    options = {"spaces_between_special_tokens": spaces, **guided(guide)}
    (output,) = write(llm, sentence(0), 40, stream, **options)
    assert_text(output.text, text_of(output.tokens))
    guide.assert_fits(output.text, finished=True)
    if stream:
        assert_happened(2 < output.responses < len(output.tokens), "responses bring several tokens")


def test_whole_text(llm, reader):
    prompt, tokens = reader.clear_case(splits_a_character)
    (output,) = write(llm, prompt, len(tokens))
    assert output.prompt == reader.tokens_of(prompt)
    assert_tokens(output, tokens)
    assert output.text == text_of(tokens)


@each_decoder
def test_a_long_stream_adds_up(llm, reader, spaces):
    (output,) = write(llm, sentence(0), 100, True, spaces_between_special_tokens=spaces)
    reader.after(sentence(0)).assert_tokens(output.tokens, ended=False)
    assert_text(output.text, text_of(output.tokens))


@each_way
def test_each_of_n_outputs_has_its_own_text(llm, reader, stream):
    for output in write(llm, sentence(0), 20, stream, n=3, top_k=4):
        reader.after(sentence(0), top_k=4).assert_tokens(output.tokens, ended=False)
        assert_text(output.text, text_of(output.tokens))


@each_way
@pytest.mark.parametrize("skip", [True, False], ids=["skipped", "kept"])
def test_special_tokens_in_the_output(llm, skip, stream):
    bias = torch.zeros(SIZE)
    bias[TURN_ID] = 100
    (output,) = write(llm, sentence(0), 3, stream, skip_special_tokens=skip, embedding_bias=bias)
    assert_happened(TURN_ID in output.tokens, "the output has a special token")
    assert_text(output.text, text_of(output.tokens, keep_special=not skip))


def test_a_prompt_without_special_tokens(llm, reader):
    begin, *words = reader.tokens_of(sentence(0))
    (output,) = write(llm, sentence(0), 4, add_special_tokens=False)
    assert (begin, output.prompt) == (BEGIN_ID, words)
    reader.after(words).assert_tokens(output.tokens, ended=False)


def test_a_truncated_prompt_keeps_its_end(llm, reader):
    prompt = sentence(0, words=12)
    (output,) = write(llm, prompt, 4, truncate_prompt_tokens=5, add_special_tokens=False)
    assert output.prompt == reader.tokens_of(prompt)[-5:]
    reader.after(output.prompt).assert_tokens(output.tokens, ended=False)


def test_no_text_unless_it_is_wanted(llm, reader):
    prompt, tokens = reader.clear_case()
    (output,) = write(llm, prompt, len(tokens), detokenize=False)
    assert_tokens(output, tokens)
    assert output.text == ""
