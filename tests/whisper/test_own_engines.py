"""The user's Whisper recipes and built engines, in cases that are fitted to each one's limits."""

import pytest

from fixtures.setups.own import BUILT_SPEECH, SPEECH, batch_of, beams_of
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_outputs, assert_refused
from trtllm_gate.testkit.checks.repeats import assert_alike
from trtllm_gate.testkit.checks.scenario import (
    assert_sane_counts,
    assert_shared_a_step,
)
from trtllm_gate.testkit.engines.limits import FULL_CLIP
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.speech import MAX_TOKENS, speech_probe, speech_request
from trtllm_gate.testkit.setups import on

MIXED = (200, 10, FULL_CLIP, 66, 1000)


def fitted(engine, oracle, frames, seed=0):
    """A clip and a number of tokens to ask for, as near to ours as the engine allows."""
    clip = mel(min(frames, engine.limits.frames), engine.limits.n_mels, seed)
    return clip, min(MAX_TOKENS, engine.limits.sequence - len(oracle.prompt))


def assert_transcribes(client, oracle, cases, beams=1):
    requests = [speech_request(oracle, *case, beams=beams) for case in cases]
    client.steps()
    replies, steps = client.generate(requests), client.steps()
    for (clip, max_tokens), reply in zip(cases, replies, strict=True):
        oracle.assert_transcribed(clip, reply, max_tokens, beams=beams)
    assert_sane_counts(steps)
    return replies, steps


@pytest.mark.parametrize("frames", [10, FULL_CLIP], ids=["shortest", "longest"])
@on(*SPEECH)
def test_clip_lengths(client, engine, oracle, frames):
    assert_transcribes(client, oracle, [fitted(engine, oracle, frames)])


@on(*SPEECH)
def test_more_than_a_full_batch(client, engine, oracle):
    cases = [fitted(engine, oracle, MIXED[i % 5], i) for i in range(batch_of(engine) + 3)]
    with assert_gives_blocks_back(client, speech_probe(oracle)):
        _, steps = assert_transcribes(client, oracle, cases)
    assert_shared_a_step(steps, min(batch_of(engine), 2))


@on(*SPEECH)
def test_a_clip_past_the_encoders_limit_is_refused(client, engine, oracle):
    too_long = mel(engine.limits.encoder_input + 2, engine.limits.n_mels, seed=0)
    assert_refused(client.ask(speech_request(oracle, too_long, max_tokens=1)))
    assert_transcribes(client, oracle, [fitted(engine, oracle, 200)])


@on(*SPEECH)
def test_beams(client, engine, oracle):
    if (width := beams_of(engine)) == 1:
        unsupported("the engine was built without beams")
    (reply,), _ = assert_transcribes(client, oracle, [fitted(engine, oracle, 600)], beams=width)
    assert_all_different(reply.outputs)


@on(*BUILT_SPEECH)
def test_neighbours_change_nothing(client, engine, oracle):
    """With an oracle, every other test shows this."""

    def among(seed):
        cases = [fitted(engine, oracle, 100 + 50 * i, seed * (i % 2)) for i in range(8)]
        # With no end token, the batch keeps its shape whatever the neighbours say.
        options = {"log_probs": True, "end_id": None}
        client.steps()
        replies = client.generate([speech_request(oracle, *case, **options) for case in cases])
        assert_shared_a_step(client.steps(), min(batch_of(engine), 2))
        return [assert_outputs(reply)[0] for reply in replies[::2]]

    assert_alike(among(seed=1), among(seed=2))
