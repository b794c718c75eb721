"""Whisper through the Executor: each clip gets its own right tokens, whatever shares its batch."""

import pytest

from fixtures.setups.whisper import POOL_TOKENS, float16, int8_128_mels, streamed_weights
from trtllm_gate.testkit.checks.scenario import (
    assert_happened,
    assert_pool_holds,
    assert_shared_a_step,
    assert_well_timed,
)
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.speech import (
    MIXED,
    assert_transcribes,
    clips_of,
    speech_probe,
    speech_request,
)
from trtllm_gate.testkit.setups import on

FULL_CLIPS_A_STEP = 5  # the encoder takes 8192 positions at a time


def assert_share_a_batch(client, oracle, lengths):
    """Clips of these lengths run together, and each gets its own tokens. Gives their steps."""
    client.steps()
    assert_transcribes(client, oracle, clips_of(oracle, lengths))
    steps = client.steps()
    assert_shared_a_step(steps, min(len(lengths), FULL_CLIPS_A_STEP))
    return steps


@pytest.mark.parametrize("batch", [1, 2, 8], ids="batch{}".format)
@pytest.mark.parametrize("frames", [10, 200, 1500, 3000])
@on(float16)
def test_equal_lengths(client, oracle, frames, batch):
    assert_share_a_batch(client, oracle, [frames] * batch)


@pytest.mark.parametrize("batch", [2, 8], ids="batch{}".format)
@on(float16, int8_128_mels, streamed_weights)
def test_mixed_lengths(client, oracle, batch):
    assert_share_a_batch(client, oracle, MIXED[:batch])


@pytest.mark.smoke
@on(float16)
def test_a_full_clip_beside_a_short_one(client, oracle):
    steps = assert_share_a_batch(client, oracle, [200, 3000])
    assert_pool_holds(steps[-1], POOL_TOKENS)


@pytest.mark.parametrize("frames", [62, 64, 66, 126, 128, 130, 2998])
@on(float16)
def test_lengths_around_a_cache_block(client, oracle, frames):
    """Two frames make one position, and a block holds 32 or 64 positions."""
    assert_share_a_batch(client, oracle, [frames, frames + 2])


@on(float16)
def test_more_requests_than_the_batch_size(client, oracle):
    """They end at different times, so later ones take over slots in mid-flight."""
    cases = [(mel(100 + 50 * i, oracle.model.n_mels, i), 4 + 5 * (i % 4)) for i in range(20)]
    client.steps()
    replies = client.generate([speech_request(oracle, *case) for case in cases])
    for (clip, max_tokens), reply in zip(cases, replies, strict=True):
        oracle.assert_transcribed(clip, reply, max_tokens)
    assert_well_timed(any(step.queued for step in client.steps()), "requests wait for a slot")


@on(float16)
def test_staggered_arrival(client, oracle):
    """A clip arrives whenever a token does. Whether it meets a running one is a race, so retry."""
    clips, replies, mixed = [], [], False
    client.steps()
    while len(clips) < 40 and not mixed:
        for frames in (1000, 60, 3000, 300):
            clips.append(mel(frames, oracle.model.n_mels, seed=len(clips)))
            replies += client.send([speech_request(oracle, clips[-1], 60, streaming=True)])
            client.receive()
        mixed = any(step.starting and step.generating for step in client.steps())
    client.finish()
    for clip, reply in zip(clips, replies, strict=True):
        oracle.assert_transcribed(clip, reply, max_tokens=60)
    mixed = mixed or any(step.starting and step.generating for step in client.steps())
    assert_happened(mixed, "a clip starts while another generates")


@on(float16)
def test_cache_blocks_are_returned(client, oracle):
    with assert_gives_blocks_back(client, speech_probe(oracle)):
        steps = assert_share_a_batch(client, oracle, MIXED)
    assert_happened(any(step.used_cross_blocks for step in steps), "cross blocks are counted")
