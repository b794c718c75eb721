"""Blocks that `kv_cache_retention_config` gives a high priority are the last to be evicted."""

import pytest
from tensorrt_llm import llmapi

from fixtures.setups.llm import pytorch
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.kv_cache import idle_step, latest_step
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

BLOCKS = 6
DEFAULT_PRIORITY = 35


def with_priority(tokens, priority):
    """A request whose first `BLOCKS` blocks get this priority.

    1.3's bindings refuse None as the range's end, and `directory` must be given as a string.
    """
    blocks = llmapi.KvCacheRetentionConfig.TokenRangeRetentionConfig(0, BLOCKS * BLOCK, priority)
    config = llmapi.KvCacheRetentionConfig([blocks], directory="")
    return Request(tokens, 4, options={"kv_cache_retention_config": config})


def blocks_reused_by(client, oracle, request):
    before = latest_step(client).reused_blocks
    oracle.assert_answers([request], client.generate([request]))
    return latest_step(client).reused_blocks - before


@on(pytorch)
@pytest.mark.needs("kv-retention")
@pytest.mark.about("reuse")
def test_a_prompt_with_a_high_priority_outlasts_newer_ones(client, oracle):
    """The kept prompt starts with token 0, as no other prompt does.

    One that began alike would copy its first block, and the copy would keep the high priority.
    """
    kept = [0, *prompt(oracle.model, BLOCKS * BLOCK, seed=11892)]
    ordinary = Request(prompt(oracle.model, BLOCKS * BLOCK + 1, seed=11893), 4)
    seeds = range(11900, 11901 + idle_step(client).max_blocks // 12)
    flood = [Request(prompt(oracle.model, 12 * BLOCK + 1, seed), 1) for seed in seeds]
    for request in (with_priority(kept, 100), ordinary, *flood):
        oracle.unrecorded().assert_answers([request], client.generate([request]))

    # This also takes the priority back, so that later tests have the whole pool.
    reused = blocks_reused_by(client, oracle, with_priority(kept, DEFAULT_PRIORITY))
    assert_happened(blocks_reused_by(client, oracle, ordinary) < BLOCKS, "blocks are evicted")
    if reused < BLOCKS:
        fail("option-ignored", f"{reused} of {BLOCKS} blocks with priority 100 are left")
