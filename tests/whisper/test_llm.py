"""Whisper through the `LLM` class on PyTorch, the only way once the engines have gone."""

from dataclasses import replace

import pytest
from tensorrt_llm import SamplingParams

from fixtures.llm import generate, steps_of
from fixtures.setups import on
from fixtures.whisper_llm import audio_prompt, defaults, documented
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.models.audio import log_mel
from trtllm_gate.testkit.models.inputs import waveform

MAX_TOKENS = 40


def assert_transcribes(llm, oracle, clips):
    sampling = SamplingParams(max_tokens=MAX_TOKENS, temperature=0.0)
    replies = generate(llm, [audio_prompt(samples) for samples in clips], sampling)
    for samples, reply in zip(clips, replies, strict=True):
        oracle.assert_transcribed(log_mel(samples, oracle.model.n_mels), reply, MAX_TOKENS)


@pytest.mark.parametrize("batch", [1, 2, 6], ids="batch{}".format)
@pytest.mark.parametrize("frames", [10, 1000, 3000])
@on(documented, defaults)
def test_equal_lengths(llm, oracle, frames, batch):
    steps_of(llm)
    assert_transcribes(llm, oracle, [waveform(frames, seed) for seed in range(batch)])
    # `generate` submits them one by one, so of just two, the first may be over already.
    assert_shared_a_step(steps_of(llm), 2 if batch > 2 else 1)


@on(replace(documented, marks=(pytest.mark.smoke,)), defaults)
def test_mixed_lengths(llm, oracle):
    assert_transcribes(
        llm, oracle, [waveform(frames, seed=0) for frames in (3000, 7, 1501, 200, 2999)]
    )


@on(documented, defaults)
def test_clips_in_turn_with_one_prompt(llm, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/19515"""
    for seed in range(4):
        assert_transcribes(llm, oracle, [waveform(3000, seed)])


@pytest.mark.parametrize(("frames", "rate"), [(3001, 16000), (200, 8000)], ids=["too-long", "8kHz"])
@on(documented)
def test_bad_audio_is_refused_and_the_llm_still_works(llm, oracle, frames, rate):
    with pytest.raises(ValueError, match=r"Audio is|Hz"):
        generate(llm, [audio_prompt(waveform(frames, 0), rate)], SamplingParams(max_tokens=4))
    assert_transcribes(llm, oracle, [waveform(200, seed=0)])
