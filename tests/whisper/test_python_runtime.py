"""Whisper through the Python runtime: a `Session` encodes, and a `GenerationSession` decodes.

This is how upstream's example runs with --use_py_session, and how WhisperLive serves it.
"""

import pytest

from fixtures.setups.python_runtime import packed, padded
from trtllm_gate.testkit.scenarios.speech import (
    MIXED,
    SPEECH,
    WORDS,
    assert_transcribes,
    clips_of,
    speech_clip,
    speech_request,
    words_of,
)
from trtllm_gate.testkit.setups import on


@pytest.mark.parametrize(
    ("frames", "batch"),
    [(10, 1), (200, 8), (1500, 2), (3000, 1)],
    ids=["10-batch1", "200-batch8", "1500-batch2", "3000-batch1"],
)
@on(packed, padded)
def test_equal_lengths(client, oracle, frames, batch):
    assert_transcribes(client, oracle, clips_of(oracle, [frames] * batch))


@pytest.mark.parametrize("batch", [2, 8], ids="batch{}".format)
@on(packed, padded)
def test_mixed_lengths(client, oracle, batch):
    assert_transcribes(client, oracle, clips_of(oracle, MIXED[:batch]))


@pytest.mark.smoke
@on(packed)
def test_lengths_around_a_cache_block(client, oracle):
    """Two frames make one position, and a block holds 32 or 64 positions."""
    assert_transcribes(client, oracle, clips_of(oracle, [62, 64, 66, 126, 128, 130]))


@on(packed, padded)
def test_speech_becomes_its_words(client, oracle, pytestconfig):
    clip = speech_clip(pytestconfig, oracle.model)

    reply = client.ask(speech_request(oracle, clip, max_tokens=40))

    text = oracle.assert_transcribed(clip, reply, max_tokens=40, name=SPEECH.name)
    assert words_of(text) == WORDS
