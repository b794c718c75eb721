"""A request that is paused for lack of blocks resumes, and ends as if nothing had happened.

With the overlap scheduler a token of it is still under way when it is paused:
https://github.com/NVIDIA/TensorRT-LLM/pull/10943
"""

from dataclasses import replace

import pytest

from fixtures.setups.executor import chunked
from fixtures.setups.groups import PAUSING
from fixtures.setups.llm import pausing_chunks
from fixtures.setups.ngram import pausing_ngram
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_paused, assert_sane_counts
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.requirements import require_cancelling, require_sound_pauses
from trtllm_gate.testkit.scenarios.values import BLOCK, MAX_TOKENS, TOP_K
from trtllm_gate.testkit.setups import on

FEATURES = {
    "plain": {},
    "streaming": {"streaming": True},
    "n2": {"n": 2, "sampling": TOP_K},
    "n2-streaming": {"n": 2, "sampling": TOP_K, "streaming": True},
    "log-probs": {"log_probs": True},
    "stop-words": {},
}


def too_many(model, seed, **features):
    """Fourteen requests for a pool of 24 blocks.

    Each starts in two blocks and ends in three, so twelve start, and only eight can end.
    """
    prompts = [prompt(model, 2 * BLOCK - 12 + i % 5, 100 * seed + i) for i in range(14)]
    return [Request(tokens, 24, **features) for tokens in prompts]


def stopping_after(count, oracle, request):
    """The request, with stop words that it does not meet in its first `count` tokens."""
    output = oracle.greedy(request.prompt, count + 3)
    later = sorted(set(output[count:]) - set(output[:count]))
    return replace(request, stop_words=[[token] for token in later])


def assert_statistics_show_a_pause(client):
    steps = client.steps()
    assert_sane_counts(steps)
    assert_paused(steps)


def assert_survive_pauses(client, oracle, requests):
    """Two other requests that fit are right. So are these, of which some are paused.

    Gives their replies.
    """
    oracle = oracle.unrecorded()
    few = [replace(each, prompt=each.prompt[::-1]) for each in requests[:2]]
    oracle.assert_answers(few, client.generate(few))
    with renaming("wrong-token", "output-length", to="wrong-after-a-pause"):
        replies = client.generate(requests)
        oracle.assert_answers(requests, replies)
    assert_statistics_show_a_pause(client)
    return replies


@pytest.mark.parametrize("feature", FEATURES)
@on(*PAUSING)
@pytest.mark.about("overlap")
def test_requests_that_outgrow_the_pool(client, oracle, feature):
    if feature != "plain":
        require_sound_pauses(client)
    requests = too_many(oracle.model, list(FEATURES).index(feature), **FEATURES[feature])
    if feature == "stop-words":  # the pool is full after 9 to 13 tokens, so none may end sooner
        requests = [stopping_after(20 - i % 7, oracle, each) for i, each in enumerate(requests)]
    with assert_gives_blocks_back(client):
        replies = assert_survive_pauses(client, oracle, requests)
    if feature == "stop-words":
        stopped = any(len(each.outputs[0].tokens) < each.request.max_tokens for each in replies)
        assert_happened(stopped, "a request meets one of its stop words")


@on(pausing_ngram)
def test_requests_with_drafts_that_outgrow_the_pool(client, oracle):
    client.steps()
    assert_survive_pauses(client, oracle, too_many(oracle.model, seed=0))


@on(*PAUSING)
@pytest.mark.about("overlap")
def test_cancelling_while_some_are_paused(client, oracle):
    """The last to start are the first to be paused, and every other one of them is cancelled."""
    require_cancelling(client)
    require_sound_pauses(client)
    requests = too_many(oracle.model, seed=9, streaming=True)
    with assert_gives_blocks_back(client):
        replies = client.send(requests)
        client.wait_for_tokens(replies[0], 16)
        for reply in replies[7::2]:
            client.cancel(reply)
        client.finish()
        oracle.unrecorded().assert_answers(requests, replies)
        assert_statistics_show_a_pause(client)


@on(chunked, pausing_chunks)
@pytest.mark.about("chunks", "reuse")
def test_a_pause_between_chunks_of_a_prompt(client, oracle, earlier_tries):
    """The two prompts fill the pool. The first needs another block while the second is half read.

    Only what was computed may be reused: https://github.com/NVIDIA/TensorRT-LLM/pull/12673
    """
    seed = 12673 + earlier_tries()
    requests = [
        Request(prompt(oracle.model, 8 * BLOCK - 6, seed), 12),
        Request(prompt(oracle.model, 16 * BLOCK - 20, seed), MAX_TOKENS),
    ]
    client.steps()
    first, second = client.generate(requests)
    oracle.assert_answers(requests[:1], [first])
    with renaming("wrong-token", to="wrong-from-unread-chunks"):
        oracle.assert_answers(requests[1:], [second])
    assert_statistics_show_a_pause(client)


@pytest.mark.parametrize("offset", [-1, 0, 1], ids=["below", "at", "above"])
@on(*PAUSING)
@pytest.mark.about("reuse")
def test_many_equal_prompts_of_whole_blocks(client, oracle, offset):
    """Each needs a block of its own for its last token, though all of the prompt is cached.

    A scheduler that forgets it admits too many: https://github.com/NVIDIA/TensorRT-LLM/pull/12404
    """
    require_sound_pauses(client)
    tokens = prompt(oracle.model, 6 * BLOCK + offset, seed=12404)
    first = Request(tokens, 20, streaming=True)
    others = [Request(tokens, 3)] * 24
    with assert_gives_blocks_back(client):
        replies = client.send([first])
        client.wait_for_tokens(replies[0])
        replies += client.send(others)
        client.finish()
        oracle.unrecorded().assert_answers([first, *others], replies)
