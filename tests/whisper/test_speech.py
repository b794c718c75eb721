"""A trained Whisper (`--whisper-model`) hears the words that were spoken."""

from fixtures.setups.whisper import float16
from trtllm_gate.testkit.scenarios.speech import (
    SPEECH,
    WORDS,
    speech_clip,
    speech_request,
    words_of,
)
from trtllm_gate.testkit.setups import on


@on(float16)
def test_speech_becomes_its_words(client, oracle, pytestconfig):
    clip = speech_clip(pytestconfig, oracle.model)
    reply = client.ask(speech_request(oracle, clip, max_tokens=40))
    text = oracle.assert_transcribed(clip, reply, max_tokens=40, name=SPEECH.name)
    assert words_of(text) == WORDS
