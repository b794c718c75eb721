"""KV cache manager V2, and whichever manager a release without engines chooses by itself.

V2 takes memory in coarse pages, so the load is sized from the pool that it reports.
"""

from fixtures.setups.kv_cache import default_manager, v2
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_sane_counts
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.kv_cache import KvClient, assert_gives_blocks_back, overload_pool
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

FILLER_BLOCKS = 7


@on(v2, default_manager)
def test_a_load_that_turns_the_pool_over(client, oracle):
    kv = KvClient(client, oracle)
    with assert_gives_blocks_back(client) as before:
        overload_pool(kv, seed=1)
        fillers = range(100, 101 + 2 * before.max_blocks // FILLER_BLOCKS)
        kv.sample([prompt(oracle.model, FILLER_BLOCKS * BLOCK - 4, seed) for seed in fillers], 4)
        overload_pool(kv, seed=1)
        steps = client.steps()
    assert_sane_counts(steps)
    tally = kv.assert_sound_events()

    assert_happened(steps[-1].reused_blocks > before.reused_blocks, "blocks are reused")
    if client.runtime.args.kv_cache_config.host_cache_size == 0:
        assert_happened(tally.stored and tally.removed, "blocks are stored and evicted")
