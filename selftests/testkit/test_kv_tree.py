import json
from dataclasses import replace
from pathlib import Path

import pytest

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.kv_tree import Tally, assert_sound_events
from trtllm_gate.testkit.clients.kv_events import Created, Removed, Stored, Updated, from_json

SEQUENCES = [[1, 2, 3, 4, 5, 6, 9], [1, 2, 7, 8, 9]]
A, B, C, HALF_C, D = ("a", (1, 2)), ("b", (3, 4)), ("c", (5, 6)), ("h", (5,)), ("d", (7, 8))


def stored(parent, *chain):
    return Stored(0, parent, chain)


def removed(*hashes):
    return Removed(0, hashes)


def replay(*events, strict=True, pool=4, **more):
    numbered = [replace(e, id=n) for n, e in enumerate([Created(0, pool), *events]) if e]
    return assert_sound_events(numbered, SEQUENCES, 2, strict=strict, **more)


def test_what_a_correct_release_does_is_accepted():
    tally = replay(
        stored(None, A, B, HALF_C),
        stored("b", HALF_C),  # it was taken over in silence, and stored again
        stored("a", D),
        Updated(0),
        removed("a"),  # its descendants go in silence
        stored(None, A, B, C),
        removed("c", "b"),
    )
    assert tally == Tally(stored=8, partial=2, removed=3, gaps=0)


def test_a_full_block_may_be_taken_over_only_with_partial_reuse():
    events = stored(None, A), stored(None, A)
    assert replay(*events, strict=False).stored == 2
    with pytest.raises(CheckFailed, match="stored while it is in the tree"):
        replay(*events)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([stored("a", B)], "the parent, a, was never stored"),
        ([stored(None, A), removed("a"), stored("a", B)], "the parent, a, was removed"),
        ([removed("a")], "the removed block, a, was never stored"),
        ([stored(None, A), removed("a", "a")], "the removed block, a, was removed"),
        ([stored(None, ("x", ()))], "has 0 tokens"),
        ([stored(None, ("x", (1, 2, 3)))], "has 3 tokens"),
        ([stored(None, A, B, HALF_C, ("x", (6,)))], "must be a leaf"),
        ([stored(None, A, B), stored("a", ("b", (7, 8)))], "another parent or other tokens"),
        ([stored(None, A), removed("a"), stored(None, ("x", (1, 2)))], "stored before as a"),
        ([stored(None, A, B), stored("a", C)], "no request has the tokens"),
        ([stored(None, A, D, ("x", (9,)))], "no request has the tokens"),
    ],
)
def test_a_broken_rule_is_named(events, message):
    with pytest.raises(CheckFailed, match=f"event {len(events)}: .*{message}"):
        replay(*events, strict=False)


def test_the_tree_cannot_outgrow_the_pool():
    with pytest.raises(CheckFailed, match="more full blocks than the pool's 2"):
        replay(stored(None, A, B, C), pool=2)


@pytest.mark.parametrize("events", [[Updated(0)], [Created(0, 4), Updated(1), Updated(1)]])
def test_ids_start_with_created_and_rise(events):
    with pytest.raises(CheckFailed, match=r"must be `created`|must rise"):
        assert_sound_events(events, [], 2, strict=False)


def test_after_an_overflow_only_what_was_seen_since_counts():
    dropped = None
    assert replay(stored(None, A), removed("a"), dropped, stored("a", B), removed("z")).gaps == 1
    with pytest.raises(CheckFailed, match="was removed"):
        replay(dropped, removed("a"), stored("a", B))


def test_the_llms_json_is_read():
    block = {"block_hash": 2**63, "tokens": [{"token_id": 5, "token_extra_id": 0}], "mm_keys": []}
    data = {"type": "stored", "parent_hash": None, "blocks": [block]}
    event = {"event_id": 3, "window_size": 512, "data": data}
    assert from_json(event) == Stored(3, None, ((2**63, (5,)),))


def test_a_cancelled_request_may_store_tokens_that_it_never_sent():
    unsent = stored(None, A, ("x", (50, 51)), ("y", (52,)))
    assert replay(unsent, cancelled=[[1, 2, 50]]).stored == 3
    for other in ([1, 2, 60], [1, 2, 50, 60]):
        with pytest.raises(CheckFailed, match="no request has the tokens"):
            replay(unsent, cancelled=[other])


def test_tokens_are_judged_only_once_all_requests_are_known():
    events = stored(None, ("x", (50, 51))), stored(None, ("y", (60, 61)))
    assert replay(*events, known_from=3).stored == 2
    assert replay(*events, stored(None, A), known_from=3).stored == 1
    with pytest.raises(CheckFailed, match="event 2: no request has the tokens"):
        replay(*events, known_from=2)


def replay_recording(name, strict):
    """These came from TensorRT-LLM 1.0.0's own KV cache manager and scheduler, run on a CPU."""
    stream = json.loads((Path(__file__).parent / "kv_streams" / f"{name}.json").read_text())
    events = map(from_json, stream["events"])
    return assert_sound_events(events, stream["sequences"], stream["block_size"], strict=strict)


@pytest.mark.parametrize("name", ["executor-partial-reuse", "pytorch-partial-reuse-not-off"])
def test_real_streams_with_partial_reuse_keep_only_the_lax_rules(name):
    assert replay_recording(name, strict=False).removed
    with pytest.raises(CheckFailed):
        replay_recording(name, strict=True)


def test_a_real_stream_of_whole_blocks_keeps_the_strict_rules():
    assert replay_recording("pytorch-whole-blocks", strict=True).removed
