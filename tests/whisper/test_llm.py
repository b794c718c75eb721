"""Whisper through the `LLM` class on PyTorch, the only way once the engines have gone."""

import re
from dataclasses import replace

import pytest

from fixtures.setups.whisper_llm import defaults, documented
from trtllm_gate.testkit.checks.outputs import assert_refused
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.models.audio import log_mel
from trtllm_gate.testkit.models.inputs import waveform
from trtllm_gate.testkit.scenarios.speech import audio_request
from trtllm_gate.testkit.setups import on

MAX_TOKENS = 40


def assert_transcribes(client, oracle, clips):
    replies = client.generate([audio_request(samples, MAX_TOKENS) for samples in clips])
    for samples, reply in zip(clips, replies, strict=True):
        oracle.assert_transcribed(log_mel(samples, oracle.model.n_mels), reply, MAX_TOKENS)


@pytest.mark.parametrize("batch", [1, 2, 6], ids="batch{}".format)
@pytest.mark.parametrize("frames", [10, 1000, 3000])
@on(documented, defaults)
def test_equal_lengths(client, oracle, frames, batch):
    client.steps()
    assert_transcribes(client, oracle, [waveform(frames, seed) for seed in range(batch)])
    # They are submitted one by one, so of just two, the first may be over already.
    assert_shared_a_step(client.steps(), 2 if batch > 2 else 1)


@on(replace(documented, marks=(pytest.mark.smoke,)), defaults)
def test_mixed_lengths(client, oracle):
    assert_transcribes(
        client, oracle, [waveform(frames, seed=0) for frames in (3000, 7, 1501, 200, 2999)]
    )


@on(documented, defaults)
def test_clips_in_turn_with_one_prompt(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/19515"""
    for seed in range(4):
        assert_transcribes(client, oracle, [waveform(3000, seed)])


@pytest.mark.parametrize(("frames", "rate"), [(3001, 16000), (200, 8000)], ids=["too-long", "8kHz"])
@on(documented)
def test_bad_audio_is_refused_and_the_llm_still_works(client, oracle, frames, rate):
    reply = client.ask(audio_request(waveform(frames, 0), 4, rate))
    assert_refused(reply)
    assert reply.is_refusal, f"a {reply.error_kind} is no refusal: {reply.error}"
    assert re.search("Audio is|Hz", reply.error), f"the error does not say why: {reply.error}"
    assert_transcribes(client, oracle, [waveform(200, seed=0)])
