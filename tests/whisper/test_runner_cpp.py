"""Whisper through `ModelRunnerCpp`, as upstream's example drives it."""

import pytest

from fixtures.setups.runner_cpp import whisper
from trtllm_gate.testkit.checks.outputs import assert_all_different
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.scenarios.speech import MIXED, assert_transcribes, clips_of
from trtllm_gate.testkit.setups import on


@pytest.mark.parametrize("batch", [1, 2, 8], ids="batch{}".format)
@on(whisper)
def test_clips_of_30_seconds(client, oracle, assert_no_error, batch):
    with assert_no_error("broadcast", "slice"):
        assert_transcribes(client, oracle, clips_of(oracle, [3000] * batch))


@on(whisper)
def test_mixed_lengths_in_either_order(client, oracle, assert_no_error):
    """The runner must put each result in its clip's row, whichever comes back first."""
    clips = clips_of(oracle, MIXED)
    client.steps()
    with assert_no_error("broadcast", "slice"):
        assert_transcribes(client, oracle, clips)
        assert_transcribes(client, oracle, clips[::-1])
    assert_shared_a_step(client.steps(), 2)


@pytest.mark.parametrize("beams", [2, 4], ids="beams{}".format)
@on(whisper)
def test_beams_in_a_batch(client, oracle, beams):
    for reply in assert_transcribes(client, oracle, clips_of(oracle, [600, 64, 1000]), beams=beams):
        assert_all_different(reply.outputs)
