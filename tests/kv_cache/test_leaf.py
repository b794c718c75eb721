"""Workloads that end in `Assertion failed: isLeaf()` on some releases.

In 1.0, a pause on PyTorch cuts a request to 2048 tokens before its blocks are stored. A full block
is stored again as a partial one, and its parent keeps a link under the old key. Evicting that
parent asserts. https://github.com/NVIDIA/TensorRT-LLM/pull/10922
"""

from dataclasses import replace

import pytest
import tensorrt_llm

from fixtures.kv_cache import TOP_K, KvClient, assert_gives_blocks_back
from fixtures.llm import no_overlap, pytorch, v1_cache
from fixtures.setups import on, with_tiny_model
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.client import TextRequest
from trtllm_gate.testkit.models.inputs import prompt

long_prompts = replace(no_overlap, name="long_prompts")
sustained = with_tiny_model(pytorch, "sustained")


@pytest.mark.needs("kv-tree")
@on(long_prompts)
def test_pause_after_a_long_shared_prompt(client, oracle):
    kv, shared = KvClient(client, oracle), prompt(oracle.model, 2112, seed=0)
    kv.sample([shared], max_tokens=1)
    client.steps()
    kv.sample([shared], max_tokens=720, n=4)
    assert_happened(any(step.paused for step in client.steps()), "a request is paused")
    for seed in range(1, 4):
        kv.sample([prompt(oracle.model, 2112, seed)], max_tokens=1)


@on(sustained)
def test_n32_under_sustained_load(client, oracle):
    """The load of https://github.com/NVIDIA/TensorRT-LLM/pull/5415, on the default scheduler.

    Half of a request's 32 sequences fit at once. This is not known to reach `isLeaf()`.
    """
    prompts = [prompt(oracle.model, 20 + 4 * seed, seed) for seed in range(4)]
    requests = [TextRequest(tokens, 120, n=32, sampling=TOP_K) for tokens in prompts]
    with assert_gives_blocks_back(client) as before:
        oracle.assert_answers(requests, client.generate(requests))
        allocated = client.steps()[-1].allocated_blocks - before.allocated_blocks
    assert_happened(allocated > 3 * before.max_blocks, "the pool is turned over several times")


@pytest.mark.private_api
@pytest.mark.needs("llm-pytorch", "kv-tree")
def test_manager_evicts_the_parent_of_a_block_that_was_cut():
    """The same route with no model, in the order in which 1.0's loop makes these calls."""
    from tensorrt_llm._torch.pyexecutor.llm_request import LlmRequest
    from tensorrt_llm._torch.pyexecutor.resource_manager import KVCacheManager
    from tensorrt_llm.mapping import Mapping

    manager = KVCacheManager(
        v1_cache(16, enable_block_reuse=True),
        tensorrt_llm.bindings.internal.batch_manager.CacheType.SELF,
        num_layers=1,
        num_kv_heads=1,
        head_dim=64,
        tokens_per_block=4,
        max_seq_len=16,
        max_batch_size=1,
        mapping=Mapping(),
    )
    sampling = tensorrt_llm.SamplingParams()._get_sampling_config()
    cases = [(range(1, 10), None), (range(1, 10), 8), (range(100, 115), None)]
    for request_id, (tokens, cut) in enumerate(cases):
        request = LlmRequest(
            request_id=request_id,
            max_new_tokens=1,
            input_tokens=list(tokens),
            sampling_config=tensorrt_llm.bindings.SamplingConfig(sampling),
            is_streaming=False,
        )
        manager.impl.add_sequence(request_id, len(tokens), 1, request)
        if cut:
            request.pause(cut)
        manager.free_resources(request)
    stats = manager.get_kv_cache_stats()
    manager.shutdown()
    assert_happened(stats.reused_blocks >= 2, "the second request reuses the first one's blocks")
    assert stats.free_num_blocks == 4
