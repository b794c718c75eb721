"""KV cache manager V2, and whichever manager a release without engines chooses by itself.

V2 takes memory in coarse pages, so the load is sized from the pool that it reports.
"""

from fixtures.kv_cache import BLOCK, KvClient, assert_gives_blocks_back, overload_pool
from fixtures.llm import EVENTS, defaults, llm_cache, on_pytorch
from fixtures.setups import on, setup_for, with_tiny_model
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_sane_counts
from trtllm_gate.testkit.models.inputs import prompt

FILLER_BLOCKS = 7


@setup_for("llm", None, "kv-manager-v2", model="tiny-llama")
def v2():
    """V2 adds a host tier unless told not to, and then moves blocks instead of evicting them.

    Without one it can deadlock when running requests outgrow the pool, so these never do.
    """
    cache = llm_cache(56 * BLOCK, host_cache_size=0, use_kv_cache_manager_v2=True, **EVENTS)
    return on_pytorch(
        kv_cache_config=cache, enable_iter_perf_stats=True, disable_overlap_scheduler=True
    )


default_manager = with_tiny_model(defaults, "default_manager", "kv-manager-v2")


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
