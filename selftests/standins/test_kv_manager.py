"""The cache manager and the schedulers, as the release's Python drives them."""

import pytest
from rig.bindings import BLOCK, admit, generating, manager_of, request_of

from trtllm_gate.standins import differences
from trtllm_gate.standins.bindings.enums import CapacitySchedulerPolicy as Policy
from trtllm_gate.standins.bindings.enums import ContextChunkingPolicy
from trtllm_gate.standins.bindings.request_options import KvCacheRetentionConfig
from trtllm_gate.standins.bindings.schedulers import (
    CapacityScheduler,
    ContextChunkingConfig,
    MicroBatchScheduler,
)


def reused(manager, prompt, **options):
    """Run a prompt and end at once. Gives how many of its tokens were found in the cache."""
    request = admit(manager, request_of(99, prompt, **options))
    manager.remove_sequence(99, request)
    return request.prepopulated_prompt_len


def free_blocks(manager):
    return manager.get_kv_cache_stats().free_num_blocks


def test_all_tokens_but_the_last_are_stored_whether_computed_or_not():
    manager = manager_of()
    assert reused(manager, range(11)) == 0
    assert reused(manager, range(20)) == 10
    assert free_blocks(manager) == 8


@pytest.mark.parametrize("other", [{"lora_task_id": 0}, {"cache_salt_id": 1}])
def test_blocks_are_not_shared_across_adapters_or_salts(other):
    manager = manager_of()
    reused(manager, range(9))
    assert [reused(manager, range(9), **other) for _ in range(2)] == [0, 8]


def test_blocks_are_shared_only_up_to_an_image_that_differs():
    def with_image(digest):
        place = {"multimodal_positions": [BLOCK], "multimodal_lengths": [2]}
        return reused(manager, range(9), multimodal_hashes=[[digest] * 8], **place)

    manager = manager_of()
    assert [with_image(digest) for digest in (1, 2, 1)] == [0, BLOCK, 8]


def test_a_dummy_request_leaves_nothing():
    manager, dummy = manager_of(), request_of(1, range(9))
    dummy.is_dummy_request = True
    manager.remove_sequence(1, admit(manager, dummy))
    assert reused(manager, range(9)) == 0


@pytest.mark.parametrize(
    ("runtime", "option", "expected"),
    [
        (differences.NEWER, "enable_partial_reuse", 4),
        (differences.NEWER, "copy_on_partial_reuse", 6),
        (differences.OLDER, "enable_partial_reuse", 6),
        (differences.OLDER, "copy_on_partial_reuse", 4),
    ],
)
def test_which_switch_turns_partial_reuse_off(runtime, option, expected, monkeypatch):
    monkeypatch.setattr(differences, "current", lambda: runtime)
    manager = manager_of(**{option: False})
    reused(manager, range(9))
    assert reused(manager, [*range(6), 50, 51, 52]) == expected


def test_a_block_keeps_its_contents_on_the_host_and_its_moves_are_events():
    manager = manager_of(2, host_blocks=4)
    first = admit(manager, request_of(1, range(5)))
    manager.get_primary_pool_data(1)[manager.get_cache_block_ids(1, 32)[0][0]] = 7
    manager.remove_sequence(1, first)
    reused(manager, range(50, 58))
    assert admit(manager, request_of(2, range(5))).prepopulated_prompt_len == 4
    assert manager.get_primary_pool_data(1)[manager.get_cache_block_ids(2, 32)[0][0]].eq(7).all()
    manager.flush_iteration_events()
    events = [event.data for event in manager.get_latest_events(0)]
    block = events[1].blocks[0].block_hash
    moves = [each for each in events if getattr(each, "block_hash", None) == block]
    assert [(move.cache_level.new_value, move.priority) for move in moves] == [(1, None), (0, None)]


def test_rewinding_gives_back_blocks():
    manager = manager_of()
    admit(manager, request_of(1, range(BLOCK)))
    manager.add_token(1)
    assert free_blocks(manager) == 6
    manager.rewind_kv_cache(1, 1)
    assert free_blocks(manager) == 7


def test_a_sliding_window_lets_go_of_old_blocks():
    manager = manager_of(window=8)
    request = admit(manager, request_of(1, range(4)))
    for _ in range(26):
        manager.add_token(1)
        assert free_blocks(manager) >= 8 - 3
    manager.remove_sequence(1, request)
    assert free_blocks(manager) == 8


def test_beams_are_refused_only_once_a_block_leaves_the_window():
    manager = manager_of(window=8)
    admit(manager, request_of(1, range(8), sampling={"beam_width": 2}))
    for _ in range(3):
        manager.add_token(1)
    with pytest.raises(RuntimeError, match="detachBlock does not support beamWidth > 1"):
        manager.add_token(1)


def test_beams_share_the_prompt_but_for_its_last_block():
    manager = manager_of()
    request = admit(manager, request_of(1, range(6), sampling={"beam_width": 3}))
    firsts, lasts = zip(*manager.get_cache_block_ids(1, 32), strict=True)
    assert (len(set(firsts)), len(set(lasts))) == (1, 3)
    manager.remove_sequence(1, request)
    assert free_blocks(manager) == 8


def test_running_out_of_blocks_is_the_releases_failure(capfd):
    with pytest.raises(RuntimeError, match="No free block found"):
        admit(manager_of(2), request_of(1, range(9)))
    assert capfd.readouterr().err == ""


def scheduled(policy, requests, manager):
    fitting, _, paused = CapacityScheduler(8, policy, True)(requests, manager, None)
    return [each.request_id for each in fitting], [each.request_id for each in paused]


@pytest.mark.parametrize(
    ("policy", "ids"), [(Policy.GUARANTEED_NO_EVICT, [0, 1]), (Policy.MAX_UTILIZATION, [0, 1, 2])]
)
def test_only_a_scheduler_that_may_pause_admits_more_than_it_can_finish(policy, ids):
    requests = [request_of(number, [number] * 4, 12) for number in range(3)]
    assert scheduled(policy, requests, manager_of()) == (ids, [])


def test_the_newest_request_is_paused():
    manager = manager_of(4)
    requests = [generating(manager, request_of(number, [number] * 4, 9)) for number in range(3)]
    assert scheduled(Policy.MAX_UTILIZATION, requests, manager) == ([0, 1], [2])


def test_a_request_waits_a_step_for_the_block_that_another_computes():
    requests = [request_of(0, range(5)), request_of(1, range(5)), request_of(2, range(1, 6))]
    assert scheduled(Policy.GUARANTEED_NO_EVICT, requests, manager_of()) == ([0, 2], [])


def test_generation_comes_first_and_a_prompt_gets_whole_blocks_of_the_rest():
    chunking = ContextChunkingConfig(ContextChunkingPolicy.FIRST_COME_FIRST_SERVED, BLOCK)
    short, long = request_of(0, range(3)), request_of(1, range(30))
    running = generating(manager_of(), request_of(2, [1]))
    batch = MicroBatchScheduler(chunking, 15)([short, long, running], set(), 8, 15)
    assert batch == ([long, short], [running])
    assert (short.context_chunk_size, long.context_chunk_size) == (3, 8)


def test_without_chunking_a_prompt_over_the_budget_is_refused():
    with pytest.raises(RuntimeError, match="exceeds the limit value"):
        MicroBatchScheduler(None, 15)([request_of(0, range(16))], set(), 8, 15)


@pytest.mark.parametrize(("end", "left"), [(2 * BLOCK, 2 * BLOCK), (1, BLOCK)])
def test_blocks_with_a_high_priority_are_evicted_last(end, left):
    manager, kept = manager_of(event_manager=None), range(2 * BLOCK + 1)
    config = KvCacheRetentionConfig([KvCacheRetentionConfig.TokenRangeRetentionConfig(0, end, 90)])
    reused(manager, kept, kv_cache_retention_config=config)
    for start in (100, 200, 300):
        reused(manager, range(start, start + 4 * BLOCK))
    assert reused(manager, kept) == left


def test_a_range_with_no_end_is_refused_as_by_the_binding():
    with pytest.raises(TypeError, match="incompatible function arguments"):
        KvCacheRetentionConfig.TokenRangeRetentionConfig(0, None, 90)
