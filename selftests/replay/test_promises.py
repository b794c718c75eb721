import copy

import numpy as np
import pytest

from trtllm_gate.testkit.replay.exchange import Exchange
from trtllm_gate.testkit.replay.oracle import ReplayOracle
from trtllm_gate.testkit.replay.replayer import failures_of

PIECES = ["a", "b", "c", "ab", "{", "}"]
BODY = {"prompt": "c", "max_tokens": 3, "temperature": 0, "logprobs": 0}
BEST = -np.log1p(5 * np.exp(-4))
CHOICE = {"index": 0, "text": "abc", "finish_reason": "length"}
ANSWER = {
    **{"id": "x", "object": "text_completion", "created": 1, "model": "m"},
    "choices": [CHOICE | {"logprobs": {"token_logprobs": [BEST] * 3}}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 3, "total_tokens": 4},
}


class Letters:
    """A tokenizer that spells "ab" as one token, and a model that goes a, b, c, a, b, c."""

    def encode(self, text, add_special_tokens):
        return ["abcd{}".index(letter) for letter in text.replace("ab", "d")]

    def decode(self, tokens, skip_special_tokens):
        return "".join(PIECES[token] for token in tokens)

    def logits(self, prompt, output):
        return 4 * np.eye(6)[[(token + 1) % 3 for token in [prompt[-1], *output[:-1]]]]


def signatures(body=(), choice=(), **answer):
    document = copy.deepcopy(ANSWER) | answer
    document["choices"][0].update(choice)
    return signatures_of(Exchange("completions", BODY | dict(body), 200, documents=[document]))


def signatures_of(exchange):
    oracle = ReplayOracle(Letters(), None, Letters(), 0.25)
    return [failure.signature for failure in failures_of(exchange, "line 1", oracle)]


def streamed(*choices):
    """Each choice is its chunks, each a piece of text with its finish reason after a colon."""
    documents = [
        ANSWER | {"choices": [{"index": index, "text": text, "finish_reason": finish or None}]}
        for index, chunks in enumerate(choices)
        for text, _, finish in (chunk.partition(":") for chunk in chunks.split())
    ]
    documents = [document | {"usage": None} for document in documents]
    body = BODY | {"stream": True, "n": len(choices), "logprobs": None}
    return signatures_of(Exchange("completions", body, 200, documents=documents, is_closed=True))


def test_a_right_answer_keeps_every_promise():
    assert signatures() == []


OBJECT = {"type": "json_schema", "json_schema": {"schema": {"type": "object", "required": ["k"]}}}
ENDED = {"text": "{}", "finish_reason": "stop"}
WRONG = {
    "off-schema:created": {"created": "today"},
    "output-count": {"body": {"n": 2}},
    "wrong-usage": {"usage": {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}},
    "wrong-prompt": {"usage": {"prompt_tokens": 2, "completion_tokens": 3, "total_tokens": 5}},
    "stop-text": {"body": {"stop": "bc"}},
    "off-guide": {"body": {"response_format": OBJECT}, "choice": ENDED},
    "tool-call": {"body": {"tool_choice": {"function": {"name": "f"}}}},
    "missing-log-probs": {"choice": {"logprobs": None}},
    "wrong-log-probs": {"choice": {"logprobs": {"token_logprobs": [-1.0] * 3}}},
    "wrong-text": {"choice": {"text": "acb"}},
    "option-ignored": {"body": {"presence_penalty": 5}},
}


@pytest.mark.parametrize("signature", WRONG)
def test_each_broken_promise_has_its_signature(signature):
    assert signatures(**WRONG[signature]) == [signature]


def test_json_that_is_cut_short_is_judged_as_far_as_it_goes():
    wish = {"response_format": OBJECT}
    assert signatures(wish, {"text": '{"j": [1, "un'}) == []
    assert signatures(wish) == ["off-guide"]


RIGHT = "a b c:length"
STREAMS = {
    (RIGHT, RIGHT): [],
    ("a a b b c:length", RIGHT): ["repeated-text"],
    ("a b c:length :length", RIGHT): ["repeated-finish"],
    ("a:stop :stop", RIGHT): ["repeated-finish"],
    ("a a b c:length c:length", RIGHT): ["repeated-text", "repeated-finish"],
    ("a:stop b:stop",): ["goes-on-after-stop"],
    ("a b c",): ["finish-reason"],
    ("a a c:length",): ["wrong-text"],
}


@pytest.mark.parametrize("choices", STREAMS, ids=str)
def test_a_streams_faults_have_the_signatures_of_the_suites_own_tests(choices):
    assert streamed(*choices) == STREAMS[choices]
