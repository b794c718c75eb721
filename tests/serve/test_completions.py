"""Completions and chat: the text, the finish reason and the usage, streamed or not."""

from itertools import pairwise

import pytest
import tensorrt_llm

from fixtures.setups.server import served, served_by_workers, served_in_bulk
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.checks.tokens import assert_log_probs
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_finishes_once,
    assert_usage,
    has_usage,
)
from trtllm_gate.testkit.models.like.maker import LookAlike
from trtllm_gate.testkit.models.tokenizer import PIECES, splits_a_character, text_of
from trtllm_gate.testkit.outcomes import fail, failure_of
from trtllm_gate.testkit.scenarios.server import NO_SAMPLES, body, each_endpoint, end_if_refused
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

SAMPLE_TOKENS = 6  # the search for the tokens behind a sampled text grows quickly with this


def depends_on_context(tokens):
    return splits_a_character(tokens) and any(PIECES[t].startswith(b" ") for t in tokens[1:])


@on(served)
def test_it_says_what_it_serves(server):
    server.get("/health")
    assert server.get("/version") == {"version": tensorrt_llm.__version__}
    assert [model.id for model in server.openai.models.list()] == [server.model]


@each_way
@each_endpoint
@on(served, served_in_bulk, served_by_workers)
def test_one_answer(server, reader, make, stream):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/14312 is the streamed case, in bulk."""
    # Such an output is rare, and for a service's model the search for one can take a minute.
    wanted = bool if isinstance(reader.oracle.model, LookAlike) else depends_on_context
    prompt, tokens = reader.clear_case(wanted, make)
    answer = server.ask(**body(prompt, len(tokens), stream))
    (choice,) = assert_choices(answer)
    assert_text(choice.text, text_of(tokens))
    assert_finishes_once(choice, "length")
    assert_usage(answer, len(reader.tokens_of(prompt)), len(tokens))
    assert choice.roles == (["assistant"] if make is conversation else [])
    if stream:
        assert len(choice.finishes) > 2, "the text did not come bit by bit"


@pytest.mark.uses("chat")
@pytest.mark.about("reuse")
@on(served)
def test_a_conversation_goes_on(server, reader):
    """Each turn begins with the blocks of the one before."""
    messages = conversation(seed=1)
    for turn in range(3):
        (choice,) = assert_choices(server.ask(**body(messages, 8)))
        reader.after(messages).assert_text(choice.text, 8)
        said = [("assistant", choice.text), ("user", sentence(turn))]
        messages = messages + [{"role": role, "content": text} for role, text in said]


@pytest.mark.uses("completions", "echo")
@each_way
@on(served)
def test_echo(server, reader, stream):
    prompt, tokens = reader.clear_case()
    (choice,) = assert_choices(server.ask(**body(prompt, len(tokens), stream, echo=True)))
    assert_text(choice.text, prompt + text_of(tokens))


@pytest.mark.uses("echo", "prompt=tokens")
@each_way
@on(served)
def test_echo_of_a_prompt_of_tokens(server, reader, stream):
    prompt = sentence(0)
    given = reader.tokenizer.encode(prompt, add_special_tokens=False)
    (choice,) = assert_choices(server.ask(**body(given, 1, stream, echo=True)))
    assert_text(choice.text[: len(prompt)], prompt)


@pytest.mark.uses("stream")
@each_endpoint
@on(served)
def test_a_stream_has_no_usage_unless_it_is_wanted(server, make):
    """The chunk with the usage has no choices, which breaks a client that does not expect it."""
    answer = server.ask(**body(make(0), 4) | {"stream": True})
    assert_choices(answer)
    if answer.usage:
        fail("wrong-usage", f"nobody asked for the usage, and got {answer.usage}")


@pytest.mark.uses("prompt=several")
@each_way
@pytest.mark.parametrize("form", ["texts", "tokens"])
@on(served, served_by_workers)
def test_several_prompts(server, reader, form, stream):
    prompts = [sentence(seed, words=2 + seed) for seed in range(3)]
    if form == "tokens":
        prompts = [reader.tokens_of(prompt) for prompt in prompts]
    choices = assert_choices(server.ask(**body(prompts, 6, stream)), len(prompts))
    for prompt, choice in zip(prompts, choices, strict=True):
        reader.after(prompt).assert_text(choice.text, 6)
        assert_finishes_once(choice, "length")


@pytest.mark.uses("prompt=several")
@each_way
@on(served)
def test_the_usage_of_several_prompts(server, reader, stream):
    prompts = [sentence(seed, words=2 + seed) for seed in range(2)]
    answer = server.ask(**body(prompts, 4, stream))
    assert_choices(answer, 2)
    lengths = [len(reader.tokens_of(prompt)) for prompt in prompts]
    if any(has_usage(answer, length, 4) for length in lengths):
        fail("usage-of-one-prompt", f"the usage counts one prompt of two: {answer.usage}")
    assert_usage(answer, sum(lengths), 2 * 4)


def ask_for_samples(server, prompt, stream, n=3):
    answer = server.ask(**body(prompt, SAMPLE_TOKENS, stream, n=n, top_k=4, temperature=2.0))
    end_if_refused(server, answer, NO_SAMPLES)
    return answer


def assert_a_sample(samples, choice):
    if failure := failure_of(lambda: samples.assert_text(choice.text, SAMPLE_TOKENS)):
        if any(piece == following for piece, following in pairwise(choice.pieces)):
            fail("repeated-text", f"choice {choice.index} got pieces again: {choice.pieces}")
        raise failure


@pytest.mark.uses("n")
@each_way
@each_endpoint
@on(served, served_by_workers)
def test_the_texts_of_n_samples(server, reader, make, stream):
    choices = assert_choices(ask_for_samples(server, make(0), stream), 3)
    for choice in choices:
        with go_on():
            assert_a_sample(reader.after(make(0), top_k=4), choice)
    if len({choice.text for choice in choices}) == 1:
        fail("same-samples", f"all three samples are {choices[0].text!r}")


@pytest.mark.uses("n")
@each_way
@each_endpoint
@on(served, served_by_workers)
def test_the_ends_of_n_samples(server, reader, make, stream):
    answer = ask_for_samples(server, make(0), stream)
    choices = assert_choices(answer, 3)
    assert_usage(answer, len(reader.tokens_of(make(0))), 3 * SAMPLE_TOKENS)
    for choice in choices:
        with go_on():
            assert_finishes_once(choice, "length")


@pytest.mark.uses("n", "prompt=several")
@on(served)
def test_n_samples_of_each_of_several_prompts(server, reader):
    prompts = [sentence(0), sentence(1)]
    for choice in assert_choices(ask_for_samples(server, prompts, stream=False, n=2), 4):
        reader.after(prompts[choice.index // 2], top_k=4).assert_text(choice.text, SAMPLE_TOKENS)


@pytest.mark.uses("logprobs")
@each_way
@each_endpoint
@on(served, served_by_workers)
def test_log_probs(server, reader, oracle, make, stream):
    """Each token has one, even a token that is only the start of a character."""
    prompt, tokens = reader.clear_case(depends_on_context, make)
    wish = True if make is conversation else 1
    answer = server.ask(**body(prompt, len(tokens), stream, logprobs=wish))
    end_if_refused(server, answer, "logprobs is not supported")
    (choice,) = assert_choices(answer)
    assert_text(choice.text, text_of(tokens))
    logits = oracle.reference.logits(reader.tokens_of(prompt), tokens)
    assert_log_probs(tokens, choice.log_probs, logits, oracle.tolerance)
