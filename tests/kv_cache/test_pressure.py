"""A pool far too small for the load, with n > 1 and block reuse.

https://github.com/NVIDIA/TensorRT-LLM/pull/5415
"""

import pytest

from fixtures.setups.executor import chunked, whole_blocks
from fixtures.setups.llm import whole_block_events
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_paused, assert_pool_holds
from trtllm_gate.testkit.scenarios.kv_cache import KvClient, assert_gives_blocks_back, overload_pool
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

POOL_TOKENS = 24 * BLOCK


def assert_survives_an_overload(client, oracle, pool_tokens, *, strict, **load):
    kv = KvClient(client, oracle)
    with assert_gives_blocks_back(client) as before:
        overload_pool(kv, seed=1, **load)
        steps = client.steps()
    tally = kv.assert_sound_events(strict=strict)

    assert_pool_holds(before, pool_tokens)
    assert_happened(steps[-1].reused_blocks > before.reused_blocks, "blocks are reused")
    assert_paused(steps)
    assert_happened(tally.stored and tally.removed, "blocks are stored and evicted")
    return steps


@pytest.mark.smoke
@on(whole_blocks)
def test_executor(client, oracle, assert_no_error):
    with assert_no_error("kv-leaf"):
        assert_survives_an_overload(client, oracle, POOL_TOKENS, strict=True)


@on(chunked)
def test_executor_with_chunked_context(client, oracle, assert_no_error):
    with assert_no_error("kv-leaf"):
        steps = assert_survives_an_overload(client, oracle, POOL_TOKENS, strict=False)
    longest = max(step.context_tokens for step in steps)
    assert_happened(0 < longest <= 2 * BLOCK, "prompts of 200 tokens are taken in chunks")


@on(whole_block_events)
def test_llm(client, oracle, assert_no_error):
    load = {"questions": 8, "answer_tokens": 120, "rounds": 1}
    with assert_no_error("kv-leaf"):
        assert_survives_an_overload(client, oracle, 144 * BLOCK, strict=True, **load)
