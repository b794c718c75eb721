"""The logits that come with a beam are those from which its own tokens were chosen.

https://github.com/NVIDIA/TensorRT-LLM/pull/12268
"""

from fixtures.setups.wide import whisper_wide
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.scenarios.speech import clips_of, speech_request
from trtllm_gate.testkit.setups import on

WIDTH, MAX_TOKENS = 4, 10


@on(whisper_wide)
def test_logits_follow_beams_that_change_places(client, oracle):
    clips = clips_of(oracle, [200, 66])
    requests = [
        speech_request(oracle, each, MAX_TOKENS, beams=WIDTH, logits=True) for each in clips
    ]
    first_tokens = []
    for clip, reply in zip(clips, client.generate(requests), strict=True):
        oracle.assert_transcribed(clip, reply, MAX_TOKENS, beams=WIDTH)
        beams = [beam for beam in assert_outputs(reply, WIDTH) if beam.tokens]
        for beam in beams:
            oracle.assert_beam_logits(clip, beam)
        first_tokens.append([beam.tokens[0] for beam in beams])
    # The search starts with different tokens. Two beams share one only if one took another's place.
    replaced = any(len(set(tokens)) < len(tokens) for tokens in first_tokens)
    assert_happened(replaced, "a beam takes another's place")
