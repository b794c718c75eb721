"""Every recipe in engines/ builds, and its engines give the right tokens on the Python runtime.

A `source:` target has no Executor, so there this is the only test that builds most of them.
"""

import pytest

from fixtures.setups.python_runtime import EVERY_RECIPE
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.speech import assert_transcribes, clips_of
from trtllm_gate.testkit.setups import on


@pytest.mark.extended
@on(*EVERY_RECIPE)
def test_it_builds_and_runs(client, engine, oracle):
    if engine.encoder:
        assert_transcribes(client, oracle, clips_of(oracle, [200, 66]))
    else:
        request = Request(prompt(oracle.model, 21, seed=0), max_tokens=12)
        oracle.assert_answers([request], [client.ask(request)])
