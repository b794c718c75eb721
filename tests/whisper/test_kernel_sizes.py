"""Whisper is right in large batches, and on both sides of each size at which a kernel changes.

The sizes were read in 1.0.0 and 1.3.0rc3, in the files under cpp/tensorrt_llm/ that the tests name.
"""

import pytest

from fixtures.setups.whisper import float16, int8_128_mels
from fixtures.setups.wide import whisper_wide
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.scenarios.speech import assert_transcribes, clips_of
from trtllm_gate.testkit.setups import on


@pytest.mark.parametrize("batch", [17, 18, 32], ids="batch{}".format)
@on(whisper_wide)
def test_many_clips_in_one_step_of_the_encoder(client, oracle, batch):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/1999

    The clips are short, so that all of them fit into the encoder's `max_num_tokens`.
    """
    clips = clips_of(oracle, [20 + 14 * (i * 7 % 11) for i in range(batch)])
    client.steps()
    for order in (clips, clips[::-1]):
        assert_transcribes(client, oracle.unrecorded(), order, max_tokens=6)
    assert_shared_a_step(client.steps(), batch)


@pytest.mark.parametrize("frames", [512, 514], ids="frames{}".format)
@on(float16)
def test_a_longest_clip_of_about_256_positions(client, oracle, frames):
    """Up to that length, Hopper takes another attention kernel (fmhaRunner.cpp)."""
    assert_transcribes(client, oracle, clips_of(oracle, [frames, 100]))


@pytest.mark.parametrize(("batch", "beams"), [(5, 3), (4, 4)], ids=["rows15", "rows16"])
@on(int8_128_mels)
def test_few_rows_with_int8_weights(client, oracle, batch, beams):
    """Below 16 rows, the weights take another kernel (plugins/weightOnlyQuantMatmulPlugin/)."""
    client.steps()
    assert_transcribes(client, oracle, clips_of(oracle, [64] * batch), max_tokens=8, beams=beams)
    assert_shared_a_step(client.steps(), batch)
