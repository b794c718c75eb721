"""What comes with log probabilities besides the values that test_completions.py checks."""

from itertools import pairwise

import numpy as np
import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.tokens import assert_close, assert_log_probs
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.models.tokenizer import END_ID, PIECES, text_of
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.server import body, end_if_refused
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.setups import on

pytestmark = [on(served), pytest.mark.uses("logprobs")]

TOP = 3
REFUSALS = ("logprobs is not supported", "top_logprobs is not supported")


def log_probs_for(server, request):
    answer = server.ask(**request)
    end_if_refused(server, answer, *REFUSALS)
    assert_choices(answer)
    return server.json_of(**request)["choices"][0]["logprobs"]


def assert_the_best(values_by_text, logits, tolerance):
    """They are the highest, and each belongs to a token of its text. Near-ties may swap."""
    expected = logits - np.logaddexp.reduce(logits)
    values = sorted(value for _, value in values_by_text)
    assert_close("log-probs", values, np.sort(expected)[-TOP:], tolerance)
    for text, value in values_by_text:
        near = np.flatnonzero(abs(expected - value) <= tolerance)
        texts = [text_of([token], keep_special=True) for token in near]
        if text.strip() not in map(str.strip, texts):
            fail("wrong-log-probs", f"{value} is for one of {texts}, not {text!r}")


@pytest.mark.uses("completions")
def test_logprobs_0_gives_the_chosen_tokens_own(server, reader, oracle):
    """OpenAI's API always includes the chosen token, and so does `SamplingParams(logprobs=0)`."""
    prompt, tokens = reader.clear_case()
    answer = server.ask(**body(prompt, len(tokens), logprobs=0))
    end_if_refused(server, answer, *REFUSALS)
    (choice,) = assert_choices(answer)
    logits = reader.after(prompt).logits(tokens)
    assert_log_probs(tokens, choice.log_probs, logits, oracle.tolerance)


@pytest.mark.uses("top_logprobs")
def test_top_logprobs_in_a_chat(server, reader, oracle):
    messages, tokens = reader.clear_case(make_prompt=conversation)
    request = body(messages, len(tokens), logprobs=True, top_logprobs=TOP)
    entries = log_probs_for(server, request)["content"]
    assert len(entries) == len(tokens)
    for entry, logits in zip(entries, reader.after(messages).logits(tokens), strict=True):
        pairs = [(each["token"], each["logprob"]) for each in entry.get("top_logprobs") or []]
        assert_the_best(pairs, logits, oracle.tolerance)


@pytest.mark.uses("completions")
def test_top_logprobs_in_a_completion(server, reader, oracle):
    """They are keyed by text, so the case is one where the likely tokens' texts all differ."""

    def has_distinct_texts(prompt):
        logits = reader.after(prompt).logits([END_ID])[0]
        likely = np.flatnonzero(logits >= np.sort(logits)[-TOP] - oracle.tolerance)
        return len({text_of([token]) for token in likely}) == len(likely)

    prompt = next(filter(has_distinct_texts, map(sentence, range(100))), None)
    assert_happened(prompt, "some prompt has favourites with different texts")
    (top,) = log_probs_for(server, body(prompt, 1, logprobs=TOP))["top_logprobs"]
    assert_the_best(top.items(), reader.after(prompt).logits([END_ID])[0], oracle.tolerance)


@pytest.mark.uses("completions")
def test_text_offsets_are_where_the_tokens_begin(server, reader):
    """Only their distances count, since OpenAI starts at the prompt's length and upstream at 0."""

    def words_before_other_lengths(tokens):
        pairs = enumerate(pairwise(PIECES[token] for token in tokens))
        return {at: a for at, (a, b) in pairs if (a + b).isalpha() and len(a) != len(b)}

    prompt, tokens = reader.clear_case(words_before_other_lengths)
    offsets = log_probs_for(server, body(prompt, len(tokens), logprobs=1))["text_offset"]
    for at, word in words_before_other_lengths(tokens).items():
        if (distance := offsets[at + 1] - offsets[at]) != len(word):
            message = f"token {at} is {word.decode()!r}, but the offsets are {offsets}"
            is_the_next_ones = distance == len(PIECES[tokens[at + 1]])
            with go_on():
                fail("offsets-shifted" if is_the_next_ones else "wrong-offsets", message)
