"""A prompt that comes from cached blocks gives the tokens that it would give without them."""

import pytest

from fixtures.setups.executor import host_cache, llama_defaults
from fixtures.setups.llm import (
    defaults,
    host_events,
    no_overlap,
    overlapped,
    pytorch,
    pytorch_host_cache,
    tensorrt,
)
from fixtures.setups.ngram import ngram
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail, not_testable
from trtllm_gate.testkit.scenarios.kv_cache import KvClient, assert_gives_blocks_back, latest_step
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on


def assert_greedy_in_turn(client, oracle, prompts):
    for tokens in prompts:
        request = Request(tokens, max_tokens=10)
        oracle.assert_answers([request], client.generate([request]))


def require_a_host_cache(client):
    cache = getattr(getattr(client.runtime, "args", None), "kv_cache_config", None)
    if cache is not None and not cache.host_cache_size:
        not_testable("the issue kv-onboard-race leaves a host cache with no test: use --extended")


@pytest.mark.parametrize("length", [BLOCK + 1, 2 * BLOCK - 1, 2 * BLOCK, 2 * BLOCK + 1, 150])
@on(host_cache, pytorch, ngram)
@pytest.mark.about("reuse")
def test_the_same_prompt_again(client, oracle, length):
    tokens = prompt(oracle.model, length, seed=0)
    assert_greedy_in_turn(client, oracle, [tokens])
    before = latest_step(client)
    assert_greedy_in_turn(client, oracle, [tokens])
    assert_happened(latest_step(client).reused_blocks > before.reused_blocks, "blocks are reused")


@pytest.mark.parametrize("shared", [BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK + 20])
@on(host_cache, llama_defaults, tensorrt, pytorch, defaults, no_overlap)
@pytest.mark.about("reuse")
def test_prompts_that_part_ways(client, oracle, shared):
    """Three branch off at one token, and then the first comes back for its own blocks."""
    start = prompt(oracle.model, shared, seed=1)
    branches = [start + prompt(oracle.model, 45, seed=shared + i) for i in range(3)]
    assert_greedy_in_turn(client, oracle, [*branches, branches[0]])


@on(host_cache, tensorrt, pytorch, defaults)
@pytest.mark.about("reuse")
def test_the_same_block_after_another_one(client, oracle):
    """Keys and values depend on all that came before, not only on their block's own tokens."""
    one, other, tail = (prompt(oracle.model, BLOCK, seed) for seed in (2, 3, 4))
    ask = prompt(oracle.model, 5, seed=5)
    assert_greedy_in_turn(client, oracle, [one + tail + ask, other + tail + ask, tail + ask])


@on(host_cache, pytorch, defaults, ngram)
@pytest.mark.about("reuse")
def test_a_prefix_of_a_request_that_is_still_running(client, oracle):
    """The others copy part of a block that the first still writes to, or has not yet stored."""
    tokens = prompt(oracle.model, 2 * BLOCK + 10, seed=6)
    requests = [Request(tokens, 30, streaming=True)]
    requests += [Request(tokens[:end], 8) for end in (BLOCK + 9, 2 * BLOCK, len(tokens))]
    replies = client.send(requests[:1])
    client.wait_for_tokens(replies[0])
    replies += client.send(requests[1:])
    client.finish()
    oracle.assert_answers(requests, replies)


@on(host_cache, overlapped, pytorch_host_cache)
@pytest.mark.about("reuse")
def test_blocks_come_back_from_the_host(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/8813"""
    require_a_host_cache(client)
    prompts = [prompt(oracle.model, 200, seed) for seed in range(8)]  # twice the GPU pool
    with assert_gives_blocks_back(client):
        assert_greedy_in_turn(client, oracle, prompts)
        stored = latest_step(client)
        with renaming("wrong-token", to="wrong-from-the-host"):
            assert_greedy_in_turn(client, oracle, prompts[:1])
        reused = latest_step(client).reused_blocks - stored.reused_blocks
        assert_happened(reused >= 6, "the host keeps a prompt")
        with renaming("wrong-token", to="wrong-from-the-host"):
            assert_greedy_in_turn(client, oracle, prompts[:0:-1])  # some made way for it


@pytest.mark.needs("llm-kv-events")
@on(overlapped, host_events)
@pytest.mark.about("reuse")
def test_no_event_is_lost_when_blocks_go_to_the_host(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/4666"""
    require_a_host_cache(client)
    kv = KvClient(client, oracle)
    for seed in range(20, 25):  # 30 full blocks, in a pool of 24
        kv.sample([prompt(oracle.model, 200, seed)], max_tokens=2)
    tally = kv.assert_sound_events()
    if tally.stored < 30:
        fail("kv-events-lost", f"30 blocks were stored, and {tally.stored} reported")
