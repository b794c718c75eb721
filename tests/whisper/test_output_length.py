"""Requests whose `encoder_output_length` is missing, or cannot be right.

https://github.com/NVIDIA/TensorRT-LLM/issues/2338
"""

import pytest

from fixtures.setups.whisper import float16, report
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.scenarios.speech import MAX_TOKENS, speech_request
from trtllm_gate.testkit.setups import on

NO_OUTPUT_LENGTH = {"encoder_output_length": None}


@on(report)
def test_the_reported_configuration(client, oracle, assert_no_error):
    """It completes or is refused on admission, and either way the executor goes on working."""
    prompt = [50257, 50258, 50358, 50362]
    clip = mel(3000, oracle.model.n_mels, seed=0)
    with go_on():
        with assert_no_error("broadcast", "slice"):
            reply = client.ask(Request(prompt, 100, features=clip, options=NO_OUTPUT_LENGTH))
        if not reply.is_refusal:
            oracle.assert_transcribed(clip, reply, max_tokens=100, prompt=prompt)

    short = mel(1000, oracle.model.n_mels, seed=1)
    reply = client.ask(speech_request(oracle, short))
    oracle.assert_transcribed(short, reply, MAX_TOKENS)


@on(report)
def test_the_reported_engines_serve_a_clip_within_their_limit(client, oracle):
    """The control: int8 and streamed weights are not the cause."""
    clip = mel(3000, oracle.model.n_mels, seed=0)
    reply = client.ask(speech_request(oracle, clip))
    oracle.assert_transcribed(clip, reply, MAX_TOKENS)


@on(float16)
def test_no_output_length(client, oracle, assert_no_error):
    clip = mel(3000, oracle.model.n_mels, seed=0)
    with assert_no_error("broadcast", "slice"):
        reply = client.ask(speech_request(oracle, clip, options=NO_OUTPUT_LENGTH))
    if not reply.is_refusal:
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)


@pytest.mark.parametrize("frames", [2999])
@on(float16)
def test_odd_length(client, oracle, assert_no_error, frames):
    """The convolution rounds the half frame up, and `frames // 2` rounds it down."""
    clip = mel(frames, oracle.model.n_mels, seed=0)
    with assert_no_error("broadcast", "slice"):
        reply = client.ask(speech_request(oracle, clip))
    if not reply.is_refusal:
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)
