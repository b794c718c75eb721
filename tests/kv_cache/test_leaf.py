"""Workloads that end in `Assertion failed: isLeaf()` on some releases.

In 1.0, a pause on PyTorch cuts a request to 2048 tokens before its blocks are stored. A full block
is stored again as a partial one, and its parent keeps a link under the old key. Evicting that
parent asserts. https://github.com/NVIDIA/TensorRT-LLM/pull/10922
"""

import pytest

from fixtures.setups.llm import long_prompts, sustained
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_paused
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.kv_cache import KvClient, assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.kv_manager import stats_after
from trtllm_gate.testkit.scenarios.values import TOP_K
from trtllm_gate.testkit.setups import on


@pytest.mark.needs("kv-tree")
@on(long_prompts)
@pytest.mark.about("reuse")
def test_pause_after_a_long_shared_prompt(client, oracle, assert_no_error):
    kv, shared = KvClient(client, oracle), prompt(oracle.model, 2112, seed=0)
    kv.sample([shared], max_tokens=1)
    client.steps()
    with assert_no_error("kv-leaf"):
        kv.sample([shared], max_tokens=720, n=4)
        assert_paused(client.steps())
        for seed in range(1, 4):
            kv.sample([prompt(oracle.model, 2112, seed)], max_tokens=1)


@on(sustained)
def test_n32_under_sustained_load(client, oracle, assert_no_error):
    """The load of https://github.com/NVIDIA/TensorRT-LLM/pull/5415, on the default scheduler.

    Not all of a request's sequences fit at once. This is not known to reach `isLeaf()`.
    """
    prompts = [prompt(oracle.model, 60 + seed, seed) for seed in range(3)]
    requests = [Request(tokens, 40, n=32, sampling=TOP_K) for tokens in prompts]
    with assert_no_error("kv-leaf"), assert_gives_blocks_back(client) as before:
        oracle.assert_answers(requests, client.generate(requests))
        allocated = client.steps()[-1].allocated_blocks - before.allocated_blocks
    assert_happened(allocated > 3 * before.max_blocks, "the pool is turned over several times")


@pytest.mark.private_api
@pytest.mark.needs("llm-pytorch", "kv-tree")
def test_manager_evicts_the_parent_of_a_block_that_was_cut(assert_no_error):
    """The same route with no model, in the order in which 1.0's loop makes these calls."""
    with assert_no_error("kv-leaf"):
        stats = stats_after([(range(1, 10), None), (range(1, 10), 8), (range(100, 115), None)])
    assert_happened(stats.reused_blocks >= 2, "the second request reuses the first one's blocks")
    assert stats.free_num_blocks == 4
