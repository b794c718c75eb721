"""A bad request gets a 4xx, also the second time, and the server goes on.

https://github.com/NVIDIA/TensorRT-LLM/issues/7692 and 6329
"""

from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest

from fixtures.setups.server import SEQUENCE_LIMIT, served, served_in_bulk
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.clients.server.answers import assert_client_error
from trtllm_gate.testkit.models.tokenizer import SIZE
from trtllm_gate.testkit.outcomes import failure_of
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import conversation
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.uses("mistakes")

SECOND_ANSWER_SECONDS = 5
OVERLONG = "7" * (SEQUENCE_LIMIT + 100)  # each digit is a token
MISTAKES = {
    "max-tokens-0": {"max_tokens": 0},
    "max-tokens-a-word": {"max_tokens": "many"},
    "best-of-below-n": {"n": 2, "best_of": 1, "top_k": 4},
    "bias-for-no-token": {"logit_bias": {str(SIZE): 1}},
    "bias-for-a-word-in-a-chat": {"messages": conversation(0), "logit_bias": {"sun": 1}},
    "bias-for-token-minus-1-in-a-chat": {"messages": conversation(0), "logit_bias": {"-1": 1}},
    "no-prompt": {"prompt": []},
    "no-such-token": {"prompt": [5, SIZE + 7]},
    "overlong-prompt": {"prompt": OVERLONG},
    "overlong-chat": {"messages": [{"role": "user", "content": OVERLONG}]},
    "message-with-no-role": {"messages": [{"content": "the sun"}]},
    "schema-missing": {"response_format": {"type": "json"}},
}
OUT_OF_RANGE = (
    {"top_k": -1},
    {"top_p": 2},
    {"temperature": -1},
    {"max_tokens": -1},
    {"n": 0},
    {"repetition_penalty": 0},
    {"temperature": "NaN"},  # JSON has no NaN, but the server reads this as one
)


@pytest.fixture
def assert_refused_alone(server, reader, assert_still_serves):
    # A release that takes the request after all, and as unlimited, stops at its second token.
    prompt, tokens = reader.clear_case()

    def failure_for(request):
        failure = failure_of(lambda: assert_client_error(server.ask(**request)))
        if failure and failure.signature == "no-response" and "patience" in request:
            failure.signature = "request-hangs"  # the server itself is well, and needs no restart
        return failure

    def failures_of_two(request):
        threads = ThreadPoolExecutor()
        asked = [threads.submit(failure_for, request) for _ in range(2)]
        threads.shutdown(wait=False)
        wait(asked, return_when=FIRST_COMPLETED)
        if wait(asked, timeout=SECOND_ANSWER_SECONDS).not_done:
            assert_still_serves()  # if the first killed the server, the second gets no answer
        return [each.result() for each in asked]

    def check(mistakes, stream, **options):
        for mistake in mistakes:
            good = body(mistake.get("messages", prompt), 4, stream, stop_token_ids=[tokens[1]])
            failures = failures_of_two(good | mistake | options)
            assert_still_serves()  # first, since a dead server explains a poor refusal
            for failure in filter(None, failures):
                with go_on():
                    raise failure

    return check


@each_way
@pytest.mark.parametrize("mistake", MISTAKES)
@on(served)
def test_a_mistake(assert_refused_alone, mistake, stream):
    assert_refused_alone([MISTAKES[mistake]], stream)


@each_way
@on(served)
def test_one_bad_prompt_among_several(assert_refused_alone, stream):
    """A known issue leaves the stream open for ever, so this waits only briefly for it."""
    patience = {"patience": 8} if stream else {}
    assert_refused_alone([{"prompt": [[5, 6], [5, SIZE + 7]]}], stream, **patience)


@pytest.mark.parametrize(
    "stream",
    [False, pytest.param(True, marks=[pytest.mark.uses("stream"), pytest.mark.extended])],
    ids=["whole", "streamed"],
)
@on(served)
def test_numbers_out_of_range(assert_refused_alone, stream):
    """They are one test because each kills 1.0's server, which costs a start."""
    assert_refused_alone(OUT_OF_RANGE, stream)


@on(served_in_bulk)
def test_an_overlong_prompt_with_chunked_prefill(assert_refused_alone):
    """With chunks, no limit on a step's tokens turns it away early."""
    assert_refused_alone([MISTAKES["overlong-prompt"]], stream=False)
