"""The simulator refuses what the real Executor and its constructors refuse, and nothing else."""

import re
from contextlib import nullcontext

import pytest

from trtllm_gate.testkit.clients.exchange import generate
from upstream_facts.replay import facts, request_of, running

FACTS = facts("refusals.toml")


def each(kind):
    return pytest.mark.parametrize("case", FACTS[kind], ids=str)


def as_recorded(case):
    if "raises" in case:
        return pytest.raises(RuntimeError, match=re.escape(case["raises"]))
    return nullcontext()


@each("constructors")
def test_a_constructor(trtllm, case):
    with as_recorded(case):
        made = getattr(trtllm, case["class"])(**case["keywords"])
        for name, value in case["keywords"].items():
            assert getattr(made, name) == pytest.approx(value)  # C++ keeps 32 bits


@each("starts")
def test_a_start(trtllm, engine, case):
    with as_recorded(case), running(trtllm, engine, case.get("config"), case.get("cache")) as run:
        assert run.get_latest_iteration_stats() == []


@each("requests")
def test_a_request(trtllm, engine, case):
    with running(trtllm, engine, case.get("config")) as executor, as_recorded(case):
        (reply,), _ = generate(executor, [request_of(trtllm, case)])
    if "error" in case:
        assert case["error"] in (reply.error or "")
    elif "lengths" in case:
        assert [len(output.tokens) for output in reply.outputs] == case["lengths"], reply.error
