"""A client that sets only what it must, and so gets whatever this release defaults to."""

from fixtures.setups.whisper import defaults
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.scenarios.speech import MAX_TOKENS, speech_request
from trtllm_gate.testkit.setups import on


@on(defaults)
def test_clips_in_turn_with_one_prompt(client, oracle):
    """Block reuse is on by default since 1.0, and the prompt's cache depends on the audio."""
    for seed in range(4):
        clip = mel(400, oracle.model.n_mels, seed)
        reply = client.ask(speech_request(oracle, clip))
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)
