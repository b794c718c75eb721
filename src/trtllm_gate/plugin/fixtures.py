"""The fixtures that the plugin itself provides."""

import json
from collections.abc import Callable

import pytest

from trtllm_gate.plugin.worker import WORKER, Worker

MAX_OUTPUT_BYTES = 1 << 20


@pytest.fixture(scope="session")
def gate(pytestconfig: pytest.Config) -> Worker:
    """The runtime's identity, the run's folders, the clock and the GPU lock."""
    return pytestconfig.stash[WORKER]


@pytest.fixture
def record_output(request: pytest.FixtureRequest, gate: Worker) -> Callable[[str, object], None]:
    """Store small JSON data, such as token lists, with this test's result."""

    def record(name: str, value: object) -> None:
        try:
            size = len(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise ValueError(f"output {name!r} is not JSON data: {error}") from error
        if size > MAX_OUTPUT_BYTES:
            raise ValueError(f"output {name!r} is {size} bytes; the limit is {MAX_OUTPUT_BYTES}")
        gate.station.add_note("output", test=request.node.nodeid, name=name, value=value)

    return record
