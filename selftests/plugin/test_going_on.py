"""A test with several failures. A known issue excuses only its own."""

import json

import pytest
from rig import Suite, issue

TESTS = """
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.outcomes import refused

def fails(signature, line=""):
    with go_on():
        trt.log(line)
        raise CheckFailed(signature, f"{signature} was seen")

def test_late_cause(runtime, request):
    request.addfinalizer(lambda: trt.log("Error in event loop: Sampling failed"))
    raise CheckFailed("response-error", "the request failed")

def test_known_alone():
    fails("wrong-length")

def test_known_twice():
    fails("response-error", trt.BROADCAST)
    fails("response-error", trt.BROADCAST)

def test_new_after_known():
    fails("wrong-length")
    raise CheckFailed("wrong-token", "no")

def test_new_before_known():
    fails("wrong-token")
    raise CheckFailed("wrong-length", "no")

def test_new_after_a_known_log():
    fails("response-error", trt.BROADCAST)
    fails("wrong-token")

def test_new_before_a_skip():
    fails("wrong-token")
    unsupported("the rest")

def test_new_in_teardown(request):
    request.addfinalizer(lambda: 1 / 0)
    raise CheckFailed("wrong-length", "no")

def test_dead_loop():
    fails("response-error", "Error in event loop: Sampling failed")
    event("went on")

def test_refused():
    log.note("answer", error="HTTP 400")
    refused("too long")

def test_new_before_a_known_crash():
    log.note_call("llm = LLM", env_overrides={"A": "b"}, max_batch_size=3)
    fails("wrong-token")
    trt.segfault()

@pytest.mark.service("chat")
@pytest.mark.own_input
@pytest.mark.parametrize("runtime", ["a"], indirect=True)
def test_described(runtime): pass
"""
KNOWN = ["wrong-length", "broadcast", "event-loop", "segfault"]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Suite(tmp_path_factory.mktemp("going_on"), TESTS, issues=issue("*", KNOWN))


@pytest.fixture(scope="module")
def run(suite):
    return suite.run("-rA")


@pytest.mark.parametrize(
    ("test", "signature", "also"),
    [
        ("late_cause", "event-loop", []),
        ("known_alone", "wrong-length", []),
        ("known_twice", "broadcast", ["broadcast"]),
        ("new_after_known", "wrong-token", ["wrong-length"]),
        ("new_before_known", "wrong-token", ["wrong-length"]),
        ("new_after_a_known_log", "wrong-token", ["broadcast"]),
        ("new_before_a_skip", "wrong-token", []),
        ("new_in_teardown", "ZeroDivisionError", ["wrong-length"]),
        ("dead_loop", "event-loop", []),
        ("new_before_a_known_crash", "wrong-token", ["segfault"]),
    ],
)
def test_the_first_unexplained_failure_counts(run, test, signature, also):
    attempt = run[f"test_{test}"]
    assert attempt.outcome.failing
    assert (attempt.signature, [each.signature for each in attempt.also]) == (signature, also)
    assert bool(attempt.known_issue) == (signature in KNOWN)
    shown = {line.split()[0] for line in run.output.splitlines() if f"::test_{test} " in f"{line} "}
    assert bool(shown & {"FAILED", "ERROR"}) == (signature not in KNOWN)


def test_nothing_goes_on_after_the_loop_has_died(suite, run):
    assert "went on" not in suite.events()


def test_the_record_says_whose_test_it_is(run):
    result = run.record.tests["tests/whisper/test_it.py::test_described[a]"]
    assert (result.setup, result.service, result.own_input) == ("runtime[a]", "chat", True)


def test_a_refusal_and_its_kind_are_recorded(run):
    assert run.says("test_refused") == ("unsupported", "refused")
    assert run["test_refused"].errors == ["HTTP 400"]


def test_the_calls_of_a_crashed_test_are_kept_without_secrets(run):
    (path,) = run.folder.glob("logs/*.calls.jsonl")
    assert path == (run.folder / run["test_new_before_a_known_crash"].log).with_suffix(
        ".calls.jsonl"
    )
    keywords = json.loads(path.read_text())["keywords"]
    assert keywords["max_batch_size"] == 3
    assert '"b"' not in json.dumps(keywords)
