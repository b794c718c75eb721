"""Whisper through the Executor: each clip gets its own right tokens, whatever shares its batch."""

import pytest

from fixtures.executor import Exchange, generate, last_step
from fixtures.setups import on
from fixtures.whisper import (
    MAX_TOKENS,
    POOL_TOKENS,
    float16,
    int8_128_mels,
    speech_request,
    streamed_weights,
)
from trtllm_gate.testkit.checks.scenario import (
    assert_happened,
    assert_no_leak,
    assert_pool_holds,
    assert_shared_a_step,
)
from trtllm_gate.testkit.models.inputs import mel

MIXED = (3000, 10, 1500, 200, 2998, 66, 1000, 50)
FULL_CLIPS_A_STEP = 5  # the encoder takes 8192 positions at a time


def assert_transcribes(executor, oracle, lengths):
    clips = [mel(frames, oracle.model.n_mels, seed) for seed, frames in enumerate(lengths)]
    replies, steps = generate(executor, [speech_request(oracle, clip) for clip in clips])
    for clip, reply in zip(clips, replies, strict=True):
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)
    assert_shared_a_step(steps, min(len(clips), FULL_CLIPS_A_STEP))
    return steps


@pytest.mark.parametrize("batch", [1, 2, 8], ids="batch{}".format)
@pytest.mark.parametrize("frames", [10, 200, 1500, 3000])
@on(float16)
def test_equal_lengths(executor, oracle, frames, batch):
    assert_transcribes(executor, oracle, [frames] * batch)


@pytest.mark.parametrize("batch", [2, 8], ids="batch{}".format)
@on(float16, int8_128_mels, streamed_weights)
def test_mixed_lengths(executor, oracle, batch):
    assert_transcribes(executor, oracle, MIXED[:batch])


@pytest.mark.smoke
@on(float16)
def test_a_full_clip_beside_a_short_one(executor, oracle):
    steps = assert_transcribes(executor, oracle, [200, 3000])
    assert_pool_holds(steps[-1], POOL_TOKENS)


@pytest.mark.parametrize("frames", [62, 64, 66, 126, 128, 130, 2998])
@on(float16)
def test_lengths_around_a_cache_block(executor, oracle, frames):
    """Two frames make one position, and a block holds 32 or 64 positions."""
    assert_transcribes(executor, oracle, [frames, frames + 2])


@on(float16)
def test_more_requests_than_the_batch_size(executor, oracle):
    """They end at different times, so later ones take over slots in mid-flight."""
    cases = [(mel(100 + 50 * i, oracle.model.n_mels, i), 4 + 5 * (i % 4)) for i in range(20)]
    replies, steps = generate(executor, [speech_request(oracle, *case) for case in cases])
    for (clip, max_tokens), reply in zip(cases, replies, strict=True):
        oracle.assert_transcribed(clip, reply, max_tokens)
    assert_happened(any(step.queued for step in steps), "requests wait for a slot")


@on(float16)
def test_staggered_arrival(executor, oracle):
    """A clip arrives whenever a token does. Whether it meets a running one is a race, so retry."""
    exchange, clips = Exchange(executor), []
    while len(clips) < 40 and not any(s.starting and s.generating for s in exchange.steps):
        for frames in (1000, 60, 3000, 300):
            clips.append(mel(frames, oracle.model.n_mels, seed=len(clips)))
            exchange.send([speech_request(oracle, clips[-1], max_tokens=60, streaming=True)])
            exchange.receive()
    for clip, reply in zip(clips, exchange.finish(), strict=True):
        oracle.assert_transcribed(clip, reply, max_tokens=60)
    mixed = any(step.starting and step.generating for step in exchange.steps)
    assert_happened(mixed, "a clip starts while another generates")


@on(float16)
def test_cache_blocks_are_returned(executor, oracle):
    probe = mel(10, oracle.model.n_mels, seed=0)
    before = last_step(executor, speech_request(oracle, probe, max_tokens=1))
    steps = assert_transcribes(executor, oracle, MIXED)
    assert_happened(any(step.used_cross_blocks for step in steps), "cross blocks are counted")
    assert_no_leak(before, last_step(executor, speech_request(oracle, probe, max_tokens=1)))
