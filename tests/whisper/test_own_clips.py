"""The user's recordings (`--audio`, or a service's). Reports show the transcripts that change."""

import hashlib

import pytest

from fixtures.setups.own import SERVICES_IN_PYTHON, SPEECH
from fixtures.setups.whisper import float16
from fixtures.setups.whisper_llm import documented
from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.testkit.models.audio import log_mel
from trtllm_gate.testkit.models.inputs import with_silent_ends
from trtllm_gate.testkit.scenarios.speech import audio_request, speech_request
from trtllm_gate.testkit.setups import on_each, setup_of

pytestmark = pytest.mark.own_input

MAX_TOKENS = 224  # Whisper's own bound for 30 seconds


def on_clips(*setups):
    """A service's setups hear its own clips, and the others hear those of `--audio`."""
    cases = []
    for setup in setups:
        clips = USER_INPUTS.clips_of_services.get(setup.service, USER_INPUTS.clips)
        cases += [(setup, (clip,), clip.name) for clip in clips]
    return on_each("clip", cases)


@pytest.fixture
def samples(request, clip, gate):
    """The clip's sound. Its digest is recorded, so that runs of other sound are not compared."""
    name = "/".join(filter(None, ["audio", setup_of(request.node).service, clip.name]))
    gate.note_model(name, hashlib.sha256(clip.path.read_bytes()).hexdigest()[:16])
    return clip.samples()


def assert_transcribes_the_clip(client, engine, oracle, clip, samples):
    limits = engine.limits
    features = with_silent_ends(log_mel(samples, limits.n_mels)[: limits.frames])
    max_tokens = min(MAX_TOKENS, limits.sequence - len(oracle.prompt))
    reply = client.ask(speech_request(oracle, features, max_tokens))
    oracle.assert_transcribed(features, reply, max_tokens, name=clip.name)


@on_clips(float16, *SPEECH)
def test_executor(client, engine, oracle, clip, samples):
    assert_transcribes_the_clip(client, engine, oracle, clip, samples)


@on_clips(*SERVICES_IN_PYTHON.values())
def test_python_runtime(client, engine, oracle, clip, samples):
    assert_transcribes_the_clip(client, engine, oracle, clip, samples)


@on_clips(documented)
def test_llm(client, oracle, clip, samples):
    reply = client.ask(audio_request(samples, MAX_TOKENS))
    features = log_mel(samples, oracle.model.n_mels)
    oracle.assert_transcribed(features, reply, MAX_TOKENS, name=clip.name)
