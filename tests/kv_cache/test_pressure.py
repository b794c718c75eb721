"""A pool far too small for the load, with n > 1 and block reuse.

https://github.com/NVIDIA/TensorRT-LLM/pull/5415
"""

import pytest
import tensorrt_llm.bindings.executor as trtllm
from tensorrt_llm import llmapi

from fixtures.executor import kv_cache
from fixtures.kv_cache import BLOCK, crowd
from fixtures.llm import on_pytorch, v1_cache
from fixtures.setups import on, setup_for
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_no_leak, assert_pool_holds

POOL_TOKENS = 24 * BLOCK
EVENTS = {"enable_block_reuse": True, "event_buffer_max_size": 100_000}


def pausing(cache, **options):
    policy = trtllm.CapacitySchedulerPolicy.MAX_UTILIZATION
    scheduler = trtllm.SchedulerConfig(policy)
    return trtllm.ExecutorConfig(kv_cache_config=cache, scheduler_config=scheduler, **options)


@setup_for("executor", "llama", "executor-kv-events", model="tiny-llama")
def whole_blocks():
    no_parts = compat.known_to(trtllm.KvCacheConfig, enable_partial_reuse=False)
    return pausing(kv_cache(POOL_TOKENS, **EVENTS, **no_parts))


@setup_for("executor", "llama", "executor-kv-events", model="tiny-llama")
def chunked():
    """Also with the release's default for partial reuse, and events that overflow their buffer."""
    cache = kv_cache(POOL_TOKENS, enable_block_reuse=True, event_buffer_max_size=64)
    return pausing(cache, enable_chunked_context=True, max_num_tokens=2 * BLOCK)


@setup_for("llm", None, "llm-pytorch", "llm-kv-events", model="tiny-llama")
def pytorch():
    policy = llmapi.CapacitySchedulerPolicy.MAX_UTILIZATION
    # On 1.0 only the second of these turns partial reuse off: see test_manager.py.
    no_parts = {"enable_partial_reuse": False, "copy_on_partial_reuse": False}
    return on_pytorch(
        kv_cache_config=v1_cache(POOL_TOKENS, **EVENTS, **no_parts),
        scheduler_config=llmapi.SchedulerConfig(capacity_scheduler_policy=policy),
        enable_iter_perf_stats=True,
        disable_overlap_scheduler=True,
    )


def assert_survives_a_crowd(ledger, oracle, *, strict):
    before = ledger.idle_step(oracle)
    crowd(ledger, oracle, seed=1)
    steps = ledger.read_steps()
    assert_no_leak(before, ledger.idle_step(oracle))
    tally = ledger.assert_sound_events(strict=strict)

    assert_pool_holds(before, POOL_TOKENS)
    assert_happened(steps[-1].reused_blocks > before.reused_blocks, "blocks are reused")
    assert_happened(any(step.paused for step in steps), "a request is paused")
    assert_happened(tally.stored and tally.removed, "blocks are stored and evicted")
    return steps


@pytest.mark.smoke
@on(whole_blocks)
def test_executor(executor, oracle, ledger_of):
    assert_survives_a_crowd(ledger_of(executor), oracle, strict=True)


@on(chunked)
def test_executor_with_chunked_context(executor, oracle, ledger_of):
    steps = assert_survives_a_crowd(ledger_of(executor), oracle, strict=False)
    longest = max(step.context_tokens for step in steps)
    assert_happened(0 < longest <= 2 * BLOCK, "prompts of 200 tokens are taken in chunks")


@on(pytorch)
def test_llm(llm, oracle, ledger_of):
    assert_survives_a_crowd(ledger_of(llm), oracle, strict=True)
