"""A script holds answers to the same standard as the suite does."""

import numpy as np
import pytest

from trtllm_gate.records.run import Attempt, Outcome
from trtllm_gate.repro.calls import CallLog
from trtllm_gate.repro.failure import describe
from trtllm_gate.repro.script.reference import Reference
from trtllm_gate.repro.script.server import http_answer
from trtllm_gate.repro.script.values import wrong_values
from trtllm_gate.storage.suite import suite_issues
from trtllm_gate.testkit.checks import options
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.llama import tiny_llama

PROMPT = [5, 9, 5, 7]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_llama().save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    "sampling",
    [
        {"top_k": 1, "repetition_penalty": 3.0, "presence_penalty": -4.0},
        {"top_k": 1, "frequency_penalty": -5.0, "prompt_ignore_length": 2},
        {"top_k": 1, "presence_penalty": -9.0, "no_repeat_ngram_size": 2},
        {"top_p": 0.5, "temperature": 2.0},
        {"top_k": 50, "min_p": 0.2},
    ],
)
def test_the_script_allows_the_tokens_that_the_suite_allows(folder, sampling):
    reference, tokens = Reference({"prompt": PROMPT, **sampling}, folder, 0.25), [9, 5, 11]
    logits = reference.logits(tokens)[:-1].numpy()
    rows = options.allowed(Request(PROMPT, 3, sampling=sampling), tokens, logits, 0.25)
    expected = [np.flatnonzero(row).tolist() for row in rows]
    assert list(map(sorted, reference.allowed(tokens)[:-1])) == expected


@pytest.fixture
def judged(folder):
    """What is wrong `now`, if two like requests got `then` in the failing run."""

    def judge(promise, request, then, now):
        def answers(outputs):
            return {
                n: {"outputs": [{"index": 0, **it}]} for n, it in zip("ab", outputs, strict=True)
            }

        request = {"prompt": PROMPT, "is_plain": True, "top_k": 1, **request}
        failure = {"requests": dict.fromkeys("ab", request), "answers": answers(then)}
        failure |= {"reference": folder, "tolerance": 0.25, "is_private": False}
        return wrong_values(failure | {"promises": [promise], "fields": ["tokens"]}, answers(now))

    return judge


def test_each_promise_tells_a_wrong_answer_from_a_right_one(folder, judged):
    reference, tokens = Reference({"prompt": PROMPT, "top_k": 1}, folder, 0), []
    for _ in range(6):
        tokens.append(reference.allowed(tokens)[-1][0])
    rows = reference.logits(tokens).log_softmax(1)
    values = [float(rows[at, token]) for at, token in enumerate(tokens)]
    right = {"tokens": tokens, "log_probs": values, "score": sum(values), "best": tokens}
    right |= {"ranks": [1] * 6, "context_best": PROMPT}
    other = {"tokens": [int(rows[0].argmin())]}
    cases = {
        "tokens": ({}, other),
        "ends": ({"max_tokens": 6}, {"tokens": [*tokens, 1]}),
        "end_tokens": ({"end_id": 1}, {"tokens": [1, *tokens]}),
        "finish": ({}, {"finish": None}),
        "seed": ({"seed": 1}, other),
        "log_probs": ({"log_probs": True}, {"log_probs": [it - 1 for it in values]}),
        "scores": ({}, {"score": sum(values) - 2}),
        "ranks": ({}, {"ranks": [400] * 6}),
        "logits": ({"return_generation_logits": True}, {"best": tokens[1:]}),
        "context_logits": ({"return_context_logits": True}, {"context_best": [1]}),
    }
    for promise, (request, change) in cases.items():
        wrong = [right, right | change]
        assert judged(promise, request, wrong, wrong), promise
        assert judged(promise, request, wrong, [right, right]) == [], promise
    assert judged("samples", {"top_k": 99}, [right, right], [right, right])
    assert judged("samples", {"top_k": 99}, [right, right], [right, right | other]) == []
    # Another wrong token is still the bug, and right tokens in the failing run show nothing.
    assert judged("tokens", {}, [right, other], [right, {"tokens": tokens[:1] + other["tokens"]}])
    assert judged("tokens", {}, [right, right], [right, right]) is None


def test_a_stream_and_a_whole_answer_read_alike():
    whole = '{"choices": [{"index": 0, "message": {"content": "ab"}, "finish_reason": "stop"}]}'
    stream = (
        'data: {"choices": [{"index": 0, "delta": {"content": "a"}}]}\n\n'
        'data: {"choices": [{"index": 0, "delta": {"content": "b"}, "finish_reason": "stop"}]}\n\n'
        "data: [DONE]\n\n"
    )
    assert http_answer(200, stream) == http_answer(200, whole)
    assert http_answer(400, '{"message": "no"}') == {"error": "HTTP 400", "message": "no"}


NOT_IN_THE_ANSWERS = {
    *("convert-failed", "kv-events-lost", "kv-not-removed", "not-counted"),
    *("processor-lags", "processor-skipped", "unused-slot"),
}
QUOTE_THEIR_ERROR = {"AssertionError", "AttributeError", "api-mismatch", "needs-extra-ids"}


def test_a_script_knows_what_to_look_for_in_each_known_issue():
    """A bug often gets a signature of its own, which must still say what was wrong."""
    signatures = {it for issue in suite_issues().values() for it in issue.signatures}
    described = {it: describe(Attempt(Outcome.FAILED, it, ""), CallLog()) for it in signatures}
    parts = ("is_abrupt", "promises", "fields")
    blind = {name for name, it in described.items() if not any(it[part] for part in parts)}
    assert blind <= NOT_IN_THE_ANSWERS | QUOTE_THEIR_ERROR
