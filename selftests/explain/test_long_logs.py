"""Most of a long log is skipped, and that changes no answer."""

import io
import re

import pytest
from explain.test_findings import TEXTS

from trtllm_gate.explain import blocks, explain_text, first_error, sifting
from trtllm_gate.explain.analysis import analyse
from trtllm_gate.explain.lines import Weight, read_lines
from trtllm_gate.explain.traces import trace

QUIET = "2025-03-31T10:11:12Z [TRT-LLM] [I] iter = 7, free blocks = 3, from the default file\n"
TRACEBACK = """Traceback (most recent call last):
  File "/site/tensorrt_llm/llm.py", line 3, in start
    queue.put(1)
queue.Full
"""
ERRORS = [
    *("[F] a", "E0331 10:11:12.1 7 model.cc:1] a", "CRITICAL a", "what(): a", "/usr/bin/ld: a"),
    *("x UNAVAILABLE: a", "Illegal instruction", "Bus error", "Caught signal 11", "Killed"),
    *("free(): invalid pointer", "double free or corruption", "thread panicked at a", "OOMKilled"),
    *("a: command not found", "a: No such file or directory", "undefined reference to a"),
    *("NCCL WARN Duplicate GPU", "terminate called", "Aborted", "KeyboardInterrupt"),
    *("Process completed with exit code 1", "make: *** a", "mpirun noticed that a", "Unable to a"),
    *("BrokenProcessPool", "which has no loaded version", "Hang detected, shutting down"),
    *("Segmentation fault", "Floating point exception", "Cuda failure: a", "Invalid input shape"),
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK", 50 * len(QUIET))


def first(text):
    return analyse(io.BytesIO(text.encode())).first_error


@pytest.mark.parametrize("width", [20, 33, 61])
def test_wrapped_texts_are_found_as_if_every_line_were_read(width, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK", 700 * len(QUIET))
    wrapped = (re.sub(rf".{{1,{width}}}", r"[rank1]: \g<0>\n", text) for text in TEXTS.values())
    log = (QUIET * 45).join(wrapped)
    found = explain_text(log)
    monkeypatch.setattr(sifting, "trace", lambda pattern: "")
    monkeypatch.setattr(sifting, "_MOST_REPEATS", len(log))
    assert found == explain_text(log)
    assert len(found) > 0.9 * len(TEXTS)


@pytest.mark.parametrize("before", range(46, 53))
def test_a_wrapped_text_may_lie_across_blocks(before):
    (finding,) = explain_text(QUIET * before + "No\nspace left on dev\nice\n" + QUIET * 99)
    assert (finding.id, finding.line) == ("disk-full", before + 1)


@pytest.mark.parametrize("before", range(46, 53))
def test_a_traceback_may_lie_across_blocks(before):
    error = first(QUIET * before + TRACEBACK + QUIET * 99)
    assert (error.line, error.text, error.frame.code) == (before + 4, "queue.Full", "queue.put(1)")


def test_each_kind_of_error_line_is_worth_reading():
    for line in ERRORS:
        assert read_lines(line)[0].weight > Weight.NONE, line
        assert list(blocks.matching_lines(first_error._WORTH_READING, line.encode())), line


@pytest.mark.parametrize("pattern", ["a|b", r"\d+", "(?:ab)?", "[ab]{3}"])
def test_a_pattern_without_plain_text_has_every_line_read(pattern):
    assert len(list(blocks.matching_lines(trace(pattern), b"x\ny\n"))) == 2


@pytest.mark.parametrize(
    "secret",
    [
        "api_key: hunter2hunter2",
        "password: hunter2hunter2",
        "in trtllm-serve m --hf_token hunter2hunter2",
        '{"api_key": "hunter2hunter2"}',
        "env_overrides:\n  PLAIN_NAME: hunter2hunter2",
    ],
)
def test_secrets_beside_an_error_are_hidden(secret):
    analysis = analyse(io.BytesIO(f"OSError: No space left on device, {secret}\n".encode()))
    shown = [analysis.first_error.text, *(finding.text for finding in analysis.findings)]
    assert "***" in shown[0]
    assert not any("hunter2" in text for text in shown)
