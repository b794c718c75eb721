"""The user's recordings (`--audio`). Transcripts are stored, and reports show those that change."""

import pytest
from tensorrt_llm import SamplingParams

from fixtures import llm as llm_api
from fixtures.executor import generate_one
from fixtures.own import SPEECH
from fixtures.setups import on
from fixtures.whisper import float16, speech_request
from fixtures.whisper_llm import audio_prompt, documented
from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.storage.cache import checksum
from trtllm_gate.testkit.models.audio import log_mel
from trtllm_gate.testkit.models.inputs import with_silent_ends

__test__ = bool(USER_INPUTS.clips)
pytestmark = pytest.mark.parametrize(
    "clip", [pytest.param(c, id=c.name) for c in USER_INPUTS.clips]
)

MAX_TOKENS = 224  # Whisper's own bound for 30 seconds


@pytest.fixture
def samples(clip, gate):
    """Runs in which one name stands for different sound are not compared."""
    gate.note_model(f"audio/{clip.name}", checksum(clip.path)[:16])
    return clip.samples()


@on(float16, *SPEECH)
def test_executor(executor, engine, oracle, clip, samples):
    limits = engine.limits
    features = with_silent_ends(log_mel(samples, limits.n_mels)[: limits.frames])
    max_tokens = min(MAX_TOKENS, limits.sequence - len(oracle.prompt))
    reply = generate_one(executor, speech_request(oracle, features, max_tokens))
    oracle.assert_transcribed(features, reply, max_tokens, name=clip.name)


@on(documented)
def test_llm(llm, oracle, clip, samples):
    sampling = SamplingParams(max_tokens=MAX_TOKENS, temperature=0.0)
    (reply,) = llm_api.generate(llm, [audio_prompt(samples)], sampling)
    features = log_mel(samples, oracle.model.n_mels)
    oracle.assert_transcribed(features, reply, MAX_TOKENS, name=clip.name)
