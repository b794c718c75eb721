"""A failure that a known issue explains hides no other, and an error is not taken for a refusal."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from trtllm_gate.testkit.checks.going_on import go_on, kept_by
from trtllm_gate.testkit.checks.judging import judging_all, renaming
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.refusals import assert_refused_alone, end_if_refused
from trtllm_gate.testkit.clients import waiting
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.outcomes import Refused, fail, failure_of


def signatures_of(test):
    """All that the harness would be told of."""
    failures = []
    with kept_by(failures.append), go_on():
        test()
    return [failure.signature for failure in failures]


def test_each_signature_is_reported_once_and_the_test_then_ends():
    def test():
        with judging_all() as check:
            for signature in ("known", "new", "known"):
                with check():
                    fail(signature, "")
        fail("never-reached", "")

    assert signatures_of(test) == ["known", "new"]


def test_only_the_named_signatures_are_renamed():
    def test():
        with renaming("wrong-token", to="wrong-neighbour"):
            with go_on():
                fail("wrong-token", "")
            fail("output-length", "")

    assert signatures_of(test) == ["wrong-neighbour", "output-length"]


class Picky(Client):
    """Answers a request for `min_tokens` with an error, and does the given harm."""

    def __init__(self, message, is_refusal=True, harm=None):
        self._message, self._is_refusal, self._harm, self._down = message, is_refusal, harm, False

    def send(self, requests):
        is_bad = ["min_tokens" in request.sampling for request in requests]
        fails_all = self._down or (any(is_bad) and self._harm == "batch")
        self._down |= any(is_bad) and self._harm == "runtime"
        error = {"error": self._message, "is_refusal": self._is_refusal}
        return [
            Reply(request=request, **error if bad or fails_all else {"outputs": [Output(0)]})
            for request, bad in zip(requests, is_bad, strict=True)
        ]


def has_its_effect_or_is_refused(client):
    reply = client.ask(Request([5], 2, sampling={"min_tokens": 1}))
    end_if_refused(client, reply, "min_tokens")
    assert_outputs(reply)


@pytest.mark.parametrize("message", ["min_tokens is not supported", "No min_length with drafts"])
def test_a_proper_refusal_ends_the_test(message):
    with pytest.raises(Refused, match="refuses min_tokens"):
        has_its_effect_or_is_refused(Picky(message))


@pytest.mark.parametrize(
    ("client", "signature"),
    [
        (Picky("too many values to unpack"), "response-error"),
        (Picky("no attribute py_min_tokens_list"), "response-error"),
        (Picky("min_tokens", is_refusal=False), "response-error"),
        (Picky("min_tokens", harm="batch"), "engine-step"),
        (Picky("min_tokens", harm="runtime"), "runtime-down"),
    ],
)
def test_any_other_error_fails_it(client, signature):
    assert signatures_of(lambda: has_its_effect_or_is_refused(client)) == [signature]


def test_a_bad_request_must_get_a_refusal_and_no_other_error():
    client = Picky("index out of range", is_refusal=False)
    reply = client.ask(Request([5], 2, sampling={"min_tokens": -1}))
    assert signatures_of(lambda: assert_refused_alone(client, reply)) == ["internal-error"]


@pytest.mark.parametrize(("compiling", "signatures"), [(True, []), (False, ["no-response"])])
def test_time_that_goes_to_compiling_is_no_silence(monkeypatch, compiling, signatures):
    monkeypatch.setattr(waiting, "PATIENCE", -1)
    monkeypatch.setattr(waiting, "is_compiling", lambda: compiling)
    responses = iter([False, False, True])
    assert signatures_of(lambda: waiting.wait_for(lambda _: next(responses), "it")) == signatures


def test_checks_in_threads_keep_their_own_failures():
    both_inside = threading.Barrier(2)

    def check(name):
        both_inside.wait()
        fail(name, "it went wrong")

    with ThreadPoolExecutor(2) as threads:
        found = threads.map(lambda name: failure_of(lambda: check(name)), ["one", "other"])
    assert [failure.signature for failure in found] == ["one", "other"]
