"""A trained Whisper (`--whisper-model`) hears the words that were spoken."""

import re
import wave
from pathlib import Path

import numpy as np

import fixtures
from fixtures.executor import generate_one
from fixtures.setups import on
from fixtures.whisper import float16, speech_request
from trtllm_gate.plugin import unsupported
from trtllm_gate.testkit.models.audio import log_mel
from trtllm_gate.testkit.models.inputs import with_silent_ends

# 16 kHz, mono. Synthesised with Piper's voice en_US-ljspeech-medium, which was trained on the
# public-domain LJ Speech data set.
SPEECH = Path(fixtures.__file__).parent / "speech.wav"
WORDS = "the weather is nice today and we are going to the park"


@on(float16)
def test_speech_becomes_its_words(executor, oracle, pytestconfig):
    if not pytestconfig.getoption("whisper_model"):
        unsupported("the random model knows no words; give --whisper-model openai/whisper-tiny")
    with wave.open(str(SPEECH)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    clip = with_silent_ends(log_mel(samples, oracle.model.n_mels))

    reply = generate_one(executor, speech_request(oracle, clip, max_tokens=40))

    text = oracle.assert_transcribed(clip, reply, max_tokens=40, name=SPEECH.name)
    assert re.findall(r"[a-z]+", text.lower()) == WORDS.split()
