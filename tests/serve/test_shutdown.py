"""SIGTERM, as a rolling update sends it."""

import signal

import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_finishes_once,
    assert_usage,
)
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import sentence
from trtllm_gate.testkit.setups import on

TOKENS = 500  # so that even on a GPU the stream is still open when the signal comes
EXIT_SECONDS = 90
CLEAN_EXITS = (0, -signal.SIGTERM, 128 + signal.SIGTERM)


@pytest.mark.ends_runtime
@on(served)
def test_it_finishes_its_streams_and_leaves_nothing(server, reader):
    stream = server.follow(**body(sentence(0), TOKENS, stream=True))
    next(stream)
    server.process.terminate()
    *_, answer = stream
    (choice,) = assert_choices(answer)
    assert_usage(answer, len(reader.tokens_of(sentence(0))), TOKENS)
    assert_finishes_once(choice, "length")
    status = server.process.wait(EXIT_SECONDS)
    if status is None:
        left = server.process.living()
        fail("no-shutdown", f"{EXIT_SECONDS} s after SIGTERM, these are left: {left}")
    if status not in CLEAN_EXITS:
        fail("server-exit", f"after SIGTERM the server exited with status {status}")
