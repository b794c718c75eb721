"""A trained Whisper (`--whisper-model`) hears the words that were spoken."""

from fixtures.executor import generate_one
from fixtures.setups import on
from fixtures.speech import SPEECH, WORDS, speech_clip, words_of
from fixtures.whisper import float16, speech_request


@on(float16)
def test_speech_becomes_its_words(executor, oracle, pytestconfig):
    clip = speech_clip(pytestconfig, oracle.model)
    reply = generate_one(executor, speech_request(oracle, clip, max_tokens=40))
    text = oracle.assert_transcribed(clip, reply, max_tokens=40, name=SPEECH.name)
    assert words_of(text) == WORDS
