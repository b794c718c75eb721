"""Requests whose `encoder_output_length` is missing, or cannot be right.

https://github.com/NVIDIA/TensorRT-LLM/issues/2338
"""

import pytest
import tensorrt_llm.bindings.executor as trtllm
import torch

from fixtures.executor import generate_one, new_tokens_only
from fixtures.setups import on, setup_for
from fixtures.whisper import MAX_TOKENS, float16, speech_request, whisper_cache
from trtllm_gate.testkit.checks.outputs import refused_on_admission
from trtllm_gate.testkit.models.inputs import mel


@setup_for("executor", "whisper-report")
def report():
    """The report has no cache settings; the cross-attention fraction has been mandatory since."""
    cache = whisper_cache(enable_block_reuse=False)
    return trtllm.ExecutorConfig(1, gpu_weights_percent=0.5, kv_cache_config=cache)


@on(report)
def test_the_reported_configuration(executor, oracle):
    """It completes or is refused on admission, and either way the executor goes on working."""
    prompt = [50257, 50258, 50358, 50362]
    clip = mel(3000, oracle.model.n_mels, seed=0)
    request = trtllm.Request(
        prompt,
        max_tokens=100,
        encoder_input_features=torch.from_numpy(clip),
        output_config=new_tokens_only(),
    )
    reply = generate_one(executor, request)
    if not refused_on_admission(reply):
        oracle.assert_transcribed(clip, reply, max_tokens=100, prompt=prompt)

    short = mel(1000, oracle.model.n_mels, seed=1)
    reply = generate_one(executor, speech_request(oracle, short))
    oracle.assert_transcribed(short, reply, MAX_TOKENS)


@on(report)
def test_the_reported_engines_serve_a_clip_within_their_limit(executor, oracle):
    """The control: int8 and streamed weights are not the cause."""
    clip = mel(3000, oracle.model.n_mels, seed=0)
    reply = generate_one(executor, speech_request(oracle, clip))
    oracle.assert_transcribed(clip, reply, MAX_TOKENS)


@on(float16)
def test_no_output_length(executor, oracle):
    clip = mel(3000, oracle.model.n_mels, seed=0)
    reply = generate_one(executor, speech_request(oracle, clip, encoder_output_length=None))
    if not refused_on_admission(reply):
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)


@pytest.mark.parametrize("frames", [2999])
@on(float16)
def test_odd_length(executor, oracle, frames):
    """The convolution rounds the half frame up, and `frames // 2` rounds it down."""
    clip = mel(frames, oracle.model.n_mels, seed=0)
    reply = generate_one(executor, speech_request(oracle, clip))
    if not refused_on_admission(reply):
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)
