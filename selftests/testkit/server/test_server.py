"""The server's process, its answers and its client, against a fake server on loopback."""

import os
import socket
import sys
from pathlib import Path

import pytest

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.server import answers
from trtllm_gate.testkit.clients.server.client import ServerClient
from trtllm_gate.testkit.clients.server.connection import Server
from trtllm_gate.testkit.clients.server.process import HOST, ServerProcess

FAKE = [sys.executable, str(Path(__file__).with_name("fake_server.py"))]


@pytest.fixture(scope="module")
def server():
    process = ServerProcess(FAKE, os.environ)
    try:
        process.wait_until_it_listens()
        yield Server(process, "tiny", {}, "")
    finally:
        process.stop()


def signature_of(check, *arguments, **keywords):
    with pytest.raises(CheckFailed) as caught:
        check(*arguments, **keywords)
    return caught.value.signature


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "given", [{"prompt": "a"}, {"messages": [{"role": "user", "content": "a"}]}]
)
def test_every_kind_of_answer_has_one_form(server, given, stream):
    answer = server.ask(**given, max_tokens=3, n=2, stream=stream)
    for choice in answers.assert_choices(answer, 2):
        assert choice.text == "012"
        answers.assert_finishes_once(choice, "length")
    assert signature_of(answers.assert_choices, answer, 3) == "output-count"
    assert signature_of(answers.assert_client_error, answer) == "not-refused"


def test_a_refusal_is_an_answer(server):
    answer = server.ask(prompt="a", max_tokens=0, stream=True)
    answers.assert_client_error(answer)
    assert "too small" in answer.error
    assert signature_of(answers.assert_choices, answer) == "response-error"


def test_a_server_error_is_no_refusal():
    answer = answers.Answer(status=500, error="oops")
    assert signature_of(answers.assert_client_error, answer) == "internal-error"


@pytest.mark.parametrize(
    ("fault", "patience", "signature"),
    [("cut", 30, "cut-connection"), ("hang", 0.2, "no-response")],
)
def test_a_broken_stream_is_named(server, fault, patience, signature):
    request = {"prompt": "a", "max_tokens": 3, "stream": True, "user": fault}
    assert signature_of(server.ask, **request, patience=patience) == signature


@pytest.mark.parametrize(
    ("finishes", "signature"),
    [
        ([None], "finish-reason"),
        (["length", None], "finish-reason"),
        (["stop"], "finish-reason"),
        (["stop", "length"], "finish-reason"),
        (["length", "length"], "repeated-finish"),
    ],
)
def test_a_wrong_finish_is_caught(finishes, signature):
    choice = answers.Choice(0, finishes=finishes)
    assert signature_of(answers.assert_finishes_once, choice, "length") == signature


def test_usage():
    answer = answers.Answer(usage={"prompt_tokens": 2, "completion_tokens": 3, "total_tokens": 5})
    answers.assert_usage(answer, 2, 4, 3)
    assert signature_of(answers.assert_usage, answer, 2, 4) == "wrong-usage"
    assert signature_of(answers.assert_usage, answers.Answer(), 2, 3) == "missing-usage"


def test_the_client_gives_replies_and_cancels(server):
    client = ServerClient(server, max_batch_size=8)
    endless = Request([1], 10_000, streaming=True, sampling={"user": "slow"})
    slow, good, bad = client.send([endless, Request([1], 3), Request([1], 0)])
    client.wait_for_tokens(slow)
    client.cancel(slow)
    client.finish()
    assert slow.done
    assert slow.outputs[0].finish is None
    assert (good.outputs[0].tokens, good.outputs[0].finish) == ([0, 1, 2], "length")
    assert "too small" in bad.error


def test_a_server_that_exits_is_named():
    process = ServerProcess([sys.executable, "-c", "raise SystemExit(3)"], os.environ)
    with pytest.raises(CheckFailed, match="exited with status 3"):
        process.wait_until_it_listens()


def test_a_wedged_server_leaves_no_process_and_no_port():
    process = ServerProcess([*FAKE, "--stubborn"], os.environ)
    try:
        process.wait_until_it_listens()
        assert len(process.living()) == 2
    finally:
        process.stop(polite_seconds=0.1)
    assert process.living() == []
    with socket.socket() as probe:
        probe.bind((HOST, process.port))
