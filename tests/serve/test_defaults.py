"""Fields that are left out, are null, or go by another name."""

from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from fixtures.setups.server import SEQUENCE_LIMIT, served, served_in_bulk
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.checks.tokens import log_probs_of
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_finishes_once,
    assert_usage,
)
from trtllm_gate.testkit.models.inputs import prompt as random_prompt
from trtllm_gate.testkit.models.tokenizer import text_of
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.server import GREEDY, body, each_endpoint
from trtllm_gate.testkit.scenarios.text import conversation
from trtllm_gate.testkit.setups import on

CHUNKS = 150  # SamplingParams has a default of 32 tokens, which must not apply
NULLABLE = """
    max_tokens frequency_penalty presence_penalty logit_bias logprobs seed stop stream_options
    top_p
"""


def without(request, *fields):
    return {name: value for name, value in request.items() if name not in fields}


@pytest.mark.uses("max_tokens=absent")
@each_endpoint
@on(served)
def test_with_no_max_tokens_it_goes_on(server, make):
    request = without(body(make(0), None, stream=True, ignore_eos=True), "max_tokens")
    with closing(server.follow(**request)) as stream:
        *_, answer = islice(stream, CHUNKS)
    (choice,) = assert_choices(answer)
    if any(choice.finishes):
        fail("wrong-length", f"with no max_tokens, it ended at {answer.usage}")


@on(served_in_bulk)
def test_with_no_max_tokens_it_ends_at_the_sequence_limit(server, model):
    room = 48
    prompt = random_prompt(model, SEQUENCE_LIMIT - room, seed=0)
    answer = server.ask(**without(body(prompt, None, ignore_eos=True), "max_tokens"))
    (choice,) = assert_choices(answer)
    assert_finishes_once(choice, "length")
    assert_usage(answer, len(prompt), room)


@pytest.mark.uses("max_completion_tokens")
@on(served)
def test_max_completion_tokens(server, reader):
    """It is OpenAI's newer name for a chat's `max_tokens`. A stop token bounds a failure."""
    messages, tokens = reader.clear_case(lambda tokens: tokens[8] not in tokens[:8], conversation)
    limits = {"max_completion_tokens": 5, "stop_token_ids": [tokens[8]]}
    answer = server.ask(messages=messages, **limits, **GREEDY)
    (choice,) = assert_choices(answer)
    assert_usage(answer, len(reader.tokens_of(messages)), 5)
    assert_text(choice.text, text_of(tokens[:5]))
    assert_finishes_once(choice, "length")


@pytest.mark.uses("null")
@each_endpoint
@on(served)
def test_null_is_the_default(server, reader, make):
    """OpenAI's API allows null for each of these, and many clients send it."""
    prompt, tokens = reader.clear_case(lambda tokens: tokens[5] not in tokens[:5], make)
    request = body(prompt, None, stop_token_ids=[tokens[5]]) | dict.fromkeys(NULLABLE.split())
    (choice,) = assert_choices(server.ask(**request))
    assert_text(choice.text, text_of(tokens[:5]))


@pytest.mark.uses("sampling")
@each_endpoint
@on(served)
def test_with_no_temperature_it_samples(server, reader, make):
    """The default is 1, as in OpenAI's API, whereas the LLM class is greedy by default."""
    prompt, greedy = reader.clear_case(make_prompt=make)
    chance = np.exp(log_probs_of(greedy, reader.after(prompt).logits(greedy)).sum())
    seeds = range(10)
    assert_happened(chance ** len(seeds) < 1e-6, "some sample is all but sure not to be greedy")
    request = without(body(prompt, len(greedy)), "temperature")
    samples = (assert_choices(server.ask(**request, seed=seed))[0].text for seed in seeds)
    if all(text == text_of(greedy) for text in samples):
        fail("same-samples", f"every sample is the greedy text, {text_of(greedy)!r}")
