"""One step may accept several tokens. Whatever ends the request must still end it on the spot."""

from itertools import accumulate

import pytest

from fixtures.executor import generate, generate_one
from fixtures.medusa import DEPTH, MAX_TOKENS, Case, medusa, text_cases
from fixtures.setups import on
from trtllm_gate.testkit.checks.outputs import (
    assert_complete,
    assert_finish,
    assert_outputs,
    assert_stops_at,
    assert_tokens,
)
from trtllm_gate.testkit.checks.scenario import assert_drafts_accepted_and_rejected, assert_happened

pytestmark = on(medusa)


@pytest.fixture
def draft(executor, oracle):
    """A case, its output, and a position that was accepted in one step with the next one."""
    for prompt_length in range(20, 30):
        prompt, expected = oracle.clear_case(prompt_length, length=10)
        reply = generate_one(executor, Case(prompt).request(len(expected), streaming=True))
        (output,) = assert_outputs(reply)
        assert_tokens(output, expected)
        starts = accumulate(output.chunks, initial=0)
        for start, size in zip(starts, output.chunks, strict=False):
            if size > 1 and start > 1:
                return Case(prompt), expected, start
    return assert_happened(False, "a step accepts more than one token")


@pytest.mark.smoke
def test_streaming(executor, oracle):
    cases = text_cases(oracle.model, 2)
    replies, _ = generate(executor, [case.request(streaming=True) for case in cases])
    outputs = [assert_complete(reply, MAX_TOKENS)[0] for reply in replies]
    for case, output in zip(cases, outputs, strict=True):
        oracle.assert_greedy(case.prompt, output)
    assert_happened(all(len(output.chunks) > 1 for output in outputs), "tokens arrive in parts")
    assert_drafts_accepted_and_rejected(outputs, DEPTH)


def test_max_tokens_inside_a_draft(executor, draft):
    case, expected, at = draft
    (output,) = assert_outputs(generate_one(executor, case.request(max_tokens=at + 1)))
    assert_tokens(output, expected[: at + 1])
    assert_finish([output], "length")


def test_end_id_inside_a_draft(executor, draft):
    case, expected, at = draft
    (output,) = assert_outputs(generate_one(executor, case.request(end_id=expected[at])))
    assert_stops_at(output, expected[:at], last=[expected[at]])
    assert_finish([output], "stop")


def test_stop_word_that_ends_inside_a_draft(executor, draft):
    case, expected, at = draft
    word = expected[at - 1 : at + 1]
    (output,) = assert_outputs(generate_one(executor, case.request(stop_words=[word])))
    assert_stops_at(output, expected[: at - 1], last=word)
    assert_finish([output], "stop")
