"""Whisper with beam search."""

import pytest

from fixtures.setups.whisper import float16_beams, int8_128_mels, two_tiles
from trtllm_gate.testkit.checks.outputs import assert_all_different
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.scenarios.speech import (
    assert_transcribes,
    clips_of,
)
from trtllm_gate.testkit.setups import on


@pytest.mark.parametrize("beams", [1, 2, 3, 4], ids="beams{}".format)
@on(float16_beams, int8_128_mels)
def test_beams_in_a_batch(client, oracle, beams):
    clips = [mel(frames, oracle.model.n_mels, seed=beams) for frames in (600, 64, 1000)]
    client.steps()
    for reply in assert_transcribes(client, oracle, clips, beams=beams):
        assert_all_different(reply.outputs)
    assert_shared_a_step(client.steps(), len(clips))


@pytest.mark.parametrize("frames", [2798, 2838, 2926, 2966])
@on(two_tiles)
def test_lengths_that_crashed_beam_search(client, oracle, frames):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/2767

    A tile's shared memory is sized for frames / 2 positions, and laid out for one more. That
    overruns when frames % 8 == 6 (decoderMaskedMultiheadAttentionLaunch.h).
    """
    assert_transcribes(client, oracle, clips_of(oracle, [frames]), beams=3)
