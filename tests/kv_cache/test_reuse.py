"""A prompt that comes from cached blocks gives the tokens that it would give without them."""

import pytest
import tensorrt_llm.bindings.executor as trtllm

from fixtures.executor import generate, kv_cache, text_request
from fixtures.kv_cache import BLOCK
from fixtures.llama import MAX_TOKENS, llama_defaults
from fixtures.setups import on, setup_for
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.scenario import (
    assert_happened,
    assert_no_leak,
    assert_sane_counts,
)
from trtllm_gate.testkit.models.inputs import prompt

POOL_TOKENS = 24 * BLOCK


@setup_for("executor", "llama", model="tiny-llama")
def host_cache():
    """No events here: their serializer fails on the ones that offloading causes."""
    cache = kv_cache(POOL_TOKENS, enable_block_reuse=True, host_cache_size=16 << 20)
    return trtllm.ExecutorConfig(kv_cache_config=cache)


def assert_greedy_in_turn(executor, oracle, prompts):
    """Gives the last statistics of each request."""
    last_steps = []
    for tokens in prompts:
        (reply,), steps = generate(executor, [text_request(tokens, MAX_TOKENS)])
        oracle.assert_greedy(tokens, assert_complete(reply, MAX_TOKENS)[0])
        assert_sane_counts(steps)
        last_steps.append(steps[-1])
    return last_steps


@pytest.mark.parametrize("length", [BLOCK + 1, 2 * BLOCK - 1, 2 * BLOCK, 2 * BLOCK + 1, 150])
@on(host_cache)
def test_the_same_prompt_again(executor, oracle, length):
    first, second = assert_greedy_in_turn(executor, oracle, [prompt(oracle.model, length, 0)] * 2)
    assert_happened(second.reused_blocks > first.reused_blocks, "blocks are reused")


@pytest.mark.parametrize("shared", [BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK + 20])
@on(host_cache, llama_defaults)
def test_prompts_that_part_ways(executor, oracle, shared):
    """Three branch off at one token, and then the first comes back for its own blocks."""
    start = prompt(oracle.model, shared, seed=1)
    branches = [start + prompt(oracle.model, 45, seed=shared + i) for i in range(3)]
    assert_greedy_in_turn(executor, oracle, [*branches, branches[0]])


@on(host_cache)
def test_the_same_block_after_another_one(executor, oracle):
    """Keys and values depend on all that came before, not only on their block's own tokens."""
    one, other, tail = (prompt(oracle.model, BLOCK, seed) for seed in (2, 3, 4))
    ask = prompt(oracle.model, 5, seed=5)
    assert_greedy_in_turn(executor, oracle, [one + tail + ask, other + tail + ask, tail + ask])


@on(host_cache)
def test_blocks_come_back_from_the_host(executor, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/8813"""
    prompts = [prompt(oracle.model, 200, seed) for seed in range(8)]  # twice the GPU pool
    first, *_, stored = assert_greedy_in_turn(executor, oracle, prompts)
    restored = assert_greedy_in_turn(executor, oracle, prompts[:1])[-1]
    assert_happened(restored.reused_blocks >= stored.reused_blocks + 6, "the host keeps a prompt")
    last = assert_greedy_in_turn(executor, oracle, prompts[:0:-1])[-1]  # some made way for it
    assert_no_leak(first, last)
