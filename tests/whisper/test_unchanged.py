"""A client that sets only what it must, and so gets whatever this release defaults to."""

from fixtures.setups.whisper import defaults
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.scenarios.speech import (
    assert_transcribes,
    clips_of,
)
from trtllm_gate.testkit.setups import on


@on(defaults)
def test_clips_in_turn_with_one_prompt(client, oracle):
    """Block reuse is on by default since 1.0, and the prompt's cache depends on the audio."""
    first, *others = clips_of(oracle, [400] * 4)
    assert_transcribes(client, oracle, [first])
    with renaming("wrong-token", to="wrong-after-another-clip"):
        for clip in others:
            assert_transcribes(client, oracle, [clip])
