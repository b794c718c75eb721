"""Features that no engine can take are refused, and harm nobody else."""

import numpy as np
import pytest

from fixtures.setups.whisper import float16
from trtllm_gate.testkit.checks.outputs import assert_refused
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.scenarios.speech import MAX_TOKENS, speech_request
from trtllm_gate.testkit.setups import on

pytestmark = on(float16)

BAD = {
    "too-long": lambda n_mels: mel(3002, n_mels, seed=0),
    "empty": lambda n_mels: np.zeros((0, n_mels), np.float16),
    "transposed": lambda n_mels: np.ascontiguousarray(mel(200, n_mels, seed=0).T),
    "float32": lambda n_mels: mel(200, n_mels, seed=0).astype(np.float32),
}


@pytest.mark.parametrize("kind", BAD)
def test_is_refused(client, oracle, kind):
    assert_refused(client.ask(speech_request(oracle, BAD[kind](oracle.model.n_mels))))


@pytest.mark.parametrize("kind", BAD)
def test_the_executor_still_works_afterwards(client, oracle, kind):
    client.ask(speech_request(oracle, BAD[kind](oracle.model.n_mels)))
    clip = mel(200, oracle.model.n_mels, seed=1)
    reply = client.ask(speech_request(oracle, clip))
    oracle.assert_transcribed(clip, reply, MAX_TOKENS)


@pytest.mark.parametrize("kind", ["too-long", "transposed", "float32"])
def test_neighbours_survive(client, oracle, kind):
    n_mels = oracle.model.n_mels
    clips = [mel(200, n_mels, seed=1), BAD[kind](n_mels), mel(300, n_mels, seed=2)]
    client.steps()
    replies = client.generate([speech_request(oracle, clip) for clip in clips])
    oracle.assert_transcribed(clips[0], replies[0], MAX_TOKENS)
    oracle.assert_transcribed(clips[2], replies[2], MAX_TOKENS)
    assert_refused(replies[1])
    assert_shared_a_step(client.steps(), 2)
