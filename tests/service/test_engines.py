"""A service's engines on the Python runtime, and with the prompt tables that they are built for.

tests/whisper/test_own_engines.py and tests/executor/test_own_engines.py try them on the Executor.
"""

from pathlib import Path

import pytest

from fixtures.setups.own import SERVICES, SERVICES_IN_PYTHON
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.engines.limits import read_config
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.medusa import image_request
from trtllm_gate.testkit.scenarios.speech import MIXED, assert_transcribes, clips_of
from trtllm_gate.testkit.setups import on

WITH_TABLES = [
    setup
    for setup in (*SERVICES.values(), *SERVICES_IN_PYTHON.values())
    if "_table" in setup.name.partition("(")[0]
]
each_size = pytest.mark.parametrize("most", [1, 8], ids=["alone", "batch"])


@each_size
@on(*SERVICES_IN_PYTHON.values())
def test_the_python_runtime(client, engine, oracle, most):
    limits = engine.limits
    batch = min(most, limits.batch)
    if engine.encoder:
        frames = [min(count, limits.frames) for count in MIXED[:batch]]
        assert_transcribes(client, oracle, clips_of(oracle, frames))
    else:
        lengths = [min(5 + 7 * at, limits.prompt, limits.sequence // 2) for at in range(batch)]
        max_tokens = min(16, limits.sequence // 2)
        requests = [Request(prompt(oracle.model, n, seed=n), max_tokens) for n in lengths]
        oracle.assert_answers(requests, client.generate(requests))


@each_size
@on(*WITH_TABLES)
def test_prompt_tables(client, engine, oracle, most):
    """The requests of a full batch share the rows that the engine is built for."""
    rows = read_config(Path(engine.decoder))["build_config"]["max_prompt_embedding_table_size"]
    if not (share := min(12, rows // engine.limits.batch)):
        unsupported("the engine has no row of a prompt table for each request of a batch")
    batch = min(most, engine.limits.batch)
    requests = [image_request(oracle.model, share, seed) for seed in range(batch)]
    oracle.assert_answers(requests, client.generate(requests))
