"""KV cache manager V2, and whichever manager a release without engines chooses by itself.

V2 takes memory in coarse pages, so the load is sized from the pool that it reports.
"""

from fixtures.kv_cache import BLOCK, crowd
from fixtures.llm import llm_cache, on_pytorch
from fixtures.setups import on, setup_for
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_no_leak, assert_sane_counts
from trtllm_gate.testkit.models.inputs import prompt

FILLER_BLOCKS = 7


def without_a_host_tier(**options):
    """V2 adds one unless told not to, and would then move blocks instead of evicting them.

    Without it V2 can deadlock when running requests outgrow the pool, so these never do.
    """
    cache = llm_cache(56 * BLOCK, host_cache_size=0, event_buffer_max_size=100_000, **options)
    return on_pytorch(
        kv_cache_config=cache, enable_iter_perf_stats=True, disable_overlap_scheduler=True
    )


@setup_for("llm", None, "kv-manager-v2", model="tiny-llama")
def v2():
    return without_a_host_tier(use_kv_cache_manager_v2=True)


@setup_for("llm", None, "kv-manager-v2", model="tiny-llama")
def default_manager():
    return without_a_host_tier()


@on(v2, default_manager)
def test_a_load_that_turns_the_pool_over(llm, oracle, ledger_of):
    ledger = ledger_of(llm)
    before = ledger.idle_step(oracle)
    crowd(ledger, oracle, seed=1)
    fillers = range(100, 101 + 2 * before.max_blocks // FILLER_BLOCKS)
    ledger.sample(oracle, [prompt(oracle.model, FILLER_BLOCKS * BLOCK - 4, s) for s in fillers], 4)
    crowd(ledger, oracle, seed=1)
    steps = ledger.read_steps()
    assert_sane_counts(steps)
    assert_no_leak(before, ledger.idle_step(oracle))
    tally = ledger.assert_sound_events(strict=False)

    assert_happened(steps[-1].reused_blocks > before.reused_blocks, "blocks are reused")
    assert_happened(tally.stored and tally.removed, "blocks are stored and evicted")
