"""Whisper with beam search."""

import pytest

from fixtures.executor import generate
from fixtures.setups import Setup, on
from fixtures.whisper import MAX_TOKENS, float16_beams, int8_128_mels, speech_request
from trtllm_gate.testkit.checks.outputs import assert_all_different
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.models.inputs import mel


@pytest.mark.parametrize("beams", [1, 2, 3, 4], ids="beams{}".format)
@on(float16_beams, int8_128_mels)
def test_beams_in_a_batch(executor, oracle, beams):
    clips = [mel(frames, oracle.model.n_mels, seed=beams) for frames in (600, 64, 1000)]
    requests = [speech_request(oracle, clip, beams=beams) for clip in clips]
    replies, steps = generate(executor, requests)
    for clip, reply in zip(clips, replies, strict=True):
        oracle.assert_transcribed(clip, reply, MAX_TOKENS, beams=beams)
        assert_all_different(reply.outputs)
    assert_shared_a_step(steps, len(clips))


def in_two_tiles():
    """The attention kernel splits a clip into tiles, as many as it takes to fill the GPU.

    The report's large model got two, and a tiny one would get three.
    """
    return {"TRTLLM_ENABLE_MMHA_MULTI_BLOCK_DEBUG": "1", "TRTLLM_MMHA_BLOCKS_PER_SEQUENCE": "2"}


two_tiles = Setup(
    "transcribe_in_a_child", "int8_128_mels", "whisper-int8-128", ("trtllm-build",), in_two_tiles
)


@pytest.mark.parametrize("frames", [2798, 2838, 2926, 2966])
@on(two_tiles)
def test_lengths_that_crashed_beam_search(transcribe_in_a_child, oracle, frames):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/2767

    A tile's shared memory is sized for frames / 2 positions, and laid out for one more. That
    overruns when frames % 8 == 6 (decoderMaskedMultiheadAttentionLaunch.h).
    """
    clip = mel(frames, oracle.model.n_mels, seed=0)
    reply = transcribe_in_a_child(oracle, clip, beams=3)
    oracle.assert_transcribed(clip, reply, MAX_TOKENS, beams=3)
