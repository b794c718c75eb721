"""The user's recordings (`--audio`). Transcripts are stored, and reports show those that change."""

import hashlib

import pytest

from fixtures.setups.own import SPEECH
from fixtures.setups.whisper import float16
from fixtures.setups.whisper_llm import documented
from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.testkit.models.audio import log_mel
from trtllm_gate.testkit.models.inputs import with_silent_ends
from trtllm_gate.testkit.scenarios.speech import audio_request, speech_request
from trtllm_gate.testkit.setups import on

__test__ = bool(USER_INPUTS.clips)
pytestmark = pytest.mark.parametrize(
    "clip", [pytest.param(c, id=c.name) for c in USER_INPUTS.clips]
)

MAX_TOKENS = 224  # Whisper's own bound for 30 seconds


@pytest.fixture
def samples(clip, gate):
    """Runs in which one name stands for different sound are not compared."""
    gate.note_model(f"audio/{clip.name}", hashlib.sha256(clip.path.read_bytes()).hexdigest()[:16])
    return clip.samples()


@on(float16, *SPEECH)
def test_executor(client, engine, oracle, clip, samples):
    limits = engine.limits
    features = with_silent_ends(log_mel(samples, limits.n_mels)[: limits.frames])
    max_tokens = min(MAX_TOKENS, limits.sequence - len(oracle.prompt))
    reply = client.ask(speech_request(oracle, features, max_tokens))
    oracle.assert_transcribed(features, reply, max_tokens, name=clip.name)


@on(documented)
def test_llm(client, oracle, clip, samples):
    reply = client.ask(audio_request(samples, MAX_TOKENS))
    features = log_mel(samples, oracle.model.n_mels)
    oracle.assert_transcribed(features, reply, MAX_TOKENS, name=clip.name)
