"""The KV checker accepts the real manager's events, and the simulator's cache behaves alike."""

from dataclasses import replace

import pytest

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.kv_tree import assert_sound_events
from trtllm_gate.testkit.clients.kv_events import Stored
from upstream_facts.replay import counts, facts, outline, play, recorded_events, tokens_of

STREAMS = facts("streams.toml")
BLOCK = 32


def check(stream, events):
    sequences = [tokens_of(text) for text in stream["sequences"]]
    strict = not stream["cache"].get("enable_partial_reuse", True)
    return assert_sound_events(events, sequences, BLOCK, strict=strict)


@pytest.mark.parametrize("name", STREAMS)
def test_the_checker_accepts_a_real_stream(name):
    events = recorded_events(STREAMS[name])
    stored = sum(len(event.chain) for event in events if isinstance(event, Stored))
    assert check(STREAMS[name], events).stored == stored > 0


@pytest.mark.parametrize("name", STREAMS)
def test_the_checker_rejects_it_with_one_token_changed(name):
    *events, last = [e for e in recorded_events(STREAMS[name]) if e.id <= last_stored(name)]
    *chain, (block, tokens) = last.chain
    changed = replace(last, chain=(*chain, (block, (*tokens[:-1], -1))))
    with pytest.raises(CheckFailed, match=f"event {last.id}: "):
        check(STREAMS[name], [*events, changed])


def last_stored(name):
    return max(event.id for event in recorded_events(STREAMS[name]) if isinstance(event, Stored))


@pytest.mark.parametrize("name", [name for name in STREAMS if STREAMS[name]["simulated"]])
def test_the_simulator_does_the_same(trtllm, engine, name):
    stream = STREAMS[name]
    _, steps, events = play(trtllm, engine, stream)
    assert [[counts(step) for step in batch] for batch in steps] == stream["steps"]
    if "events" in stream["simulated"]:
        assert list(map(outline, events)) == list(map(outline, recorded_events(stream)))
        assert [batch[-1].reused_blocks for batch in steps] == stream["reused_blocks"]
