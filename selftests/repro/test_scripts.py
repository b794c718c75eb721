"""Whole scripts, on a small stand-in for `tensorrt_llm` that has a bug or does not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from repro.logs import answer, call, error, request, start

PACKAGE = """
import os, time
from types import SimpleNamespace as Object
BUG = os.environ["BUG"]
SamplingParams = dict

class Result:
    def __init__(self, prompt):
        self.prompt, text = prompt, "wrong" if BUG == "wrong-text" else "right"
        self.outputs = [Object(index=0, token_ids=[7], finish_reason="length", text=text,
                               logprobs=None, cumulative_logprob=None, generation_logits=None)]
    def __iter__(self):
        if not self.prompt:
            raise ValueError("an empty prompt")
        if BUG == "crash": os._exit(9)
        if BUG == "no-response": time.sleep(60)
        if BUG == "event-loop": print("[E] Error in event loop: oh"); time.sleep(60)
        if BUG == "response-error": raise RuntimeError("the sampler broke")
        yield self

class LLM:
    def __init__(self, **options):
        if BUG == "refuses-to-start": raise ValueError("got invalid argument")
    def generate_async(self, prompt, params): return Result(prompt)
"""
CALLS = [start(), request("a", []), error("a", "an empty prompt"), request("b", [5])]
ENDINGS = {
    "crash": [],
    "no-response": [],
    "event-loop": [],
    "response-error": [error("b", "the sampler broke")],
    "wrong-text": [answer("b", tokens=[7], text="wrong")],
}


def run_scripts(*bugs):
    """All at once, and with no way to import this project."""
    Path("site").mkdir()
    Path("site/tensorrt_llm.py").write_text(PACKAGE)
    Path("site/trtllm_gate.py").write_text("raise SystemExit('the script imported the project')")
    assert "trtllm_gate" not in Path("out/repro.py").read_text()
    children = [
        subprocess.Popen(
            [sys.executable, "out/repro.py", "--patience", "1" if bug == "no-response" else "60"],
            env=os.environ | {"BUG": bug, "PYTHONPATH": "site"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for bug in bugs
    ]
    return [(child.communicate()[0], child.returncode) for child in children]


@pytest.mark.parametrize("bug", ENDINGS)
def test_it_fails_while_the_bug_is_there(repro, bug):
    assert repro(CALLS + ENDINGS[bug], bug, "the request failed: the sampler broke") == 0
    (said, with_bug), (_, without), (_, other) = run_scripts(bug, "", "refuses-to-start")
    assert (with_bug, without, other) == (1, 0, 3)
    assert "expected:" in said
    assert "came:" in said


def test_a_blocked_queue_is_not_freed_as_the_test_freed_it(repro):
    assert repro([start(), request("a", [5]), call("a.abort")], "queue-blocked") == 0
    assert ".abort()" not in Path("out/repro.py").read_text()
    assert "    wait('a_1')\n    return" in Path("out/repro.py").read_text()
