"""A pool far too small for the load, with n > 1 and block reuse.

https://github.com/NVIDIA/TensorRT-LLM/pull/5415
"""

from dataclasses import replace

import pytest
import tensorrt_llm.bindings.executor as trtllm

from fixtures.executor import kv_cache
from fixtures.kv_cache import BLOCK, KvClient, assert_gives_blocks_back, overload_pool
from fixtures.llama import chunked, pausing
from fixtures.llm import no_overlap
from fixtures.setups import on, setup_for
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_pool_holds

POOL_TOKENS = 24 * BLOCK
EVENTS = {"enable_block_reuse": True, "event_buffer_max_size": 100_000}


@setup_for("executor", "llama", "executor-kv-events", model="tiny-llama")
def whole_blocks():
    no_parts = compat.known_to(trtllm.KvCacheConfig, enable_partial_reuse=False)
    return pausing(kv_cache(POOL_TOKENS, **EVENTS, **no_parts))


pytorch = replace(no_overlap, name="pytorch", needs=("llm-pytorch", "llm-kv-events"))


def assert_survives_an_overload(client, oracle, pool_tokens, *, strict, **load):
    kv = KvClient(client, oracle)
    with assert_gives_blocks_back(client) as before:
        overload_pool(kv, seed=1, **load)
        steps = client.steps()
    tally = kv.assert_sound_events(strict=strict)

    assert_pool_holds(before, pool_tokens)
    assert_happened(steps[-1].reused_blocks > before.reused_blocks, "blocks are reused")
    assert_happened(any(step.paused for step in steps), "a request is paused")
    assert_happened(tally.stored and tally.removed, "blocks are stored and evicted")
    return steps


@pytest.mark.smoke
@on(whole_blocks)
def test_executor(client, oracle):
    assert_survives_an_overload(client, oracle, POOL_TOKENS, strict=True)


@on(chunked)
def test_executor_with_chunked_context(client, oracle):
    steps = assert_survives_an_overload(client, oracle, POOL_TOKENS, strict=False)
    longest = max(step.context_tokens for step in steps)
    assert_happened(0 < longest <= 2 * BLOCK, "prompts of 200 tokens are taken in chunks")


@on(pytorch)
def test_llm(client, oracle):
    load = {"questions": 8, "answer_tokens": 120, "rounds": 1}
    assert_survives_an_overload(client, oracle, 144 * BLOCK, strict=True, **load)
