"""Mangled input is read, or refused with an InputError. The scanners' turn is in preflight/."""

import gzip
import random
from argparse import Namespace
from collections import Counter
from pathlib import Path

import pytest

from trtllm_gate.commands import explain
from trtllm_gate.commands.policy_file import read_policy
from trtllm_gate.records.known_issues import read_issues
from trtllm_gate.records.run import Attempt, Outcome, Result, Run, Runtime, load_run, save_run
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.targets import parse_target
from trtllm_gate.testkit.engines.recipe import load_recipe
from trtllm_gate.util.errors import InputError

ROUNDS = 400
NOISE = [
    *(bytes([byte]) for byte in b"\"'\\[]{}=,.:+*#-\n\t\0\xff0"),
    *(b"", b"9" * 5000, b"[" * 2000, b"\\u0000", b"\\ud800", b"nan", b"1e999", b"true", b"[[]]"),
    "é²٣".encode(),
]
POLICY = b"""
areas = ["whisper"]
thresholds = { latency = 10, memory = "5%" }
waiver = [{ test = "a*", signature = "b", reason = "c", expires = 2030-01-01 }]
"""
LOG = b"""[TRT] [E] Broadcast has incompatible dimensions: 2 != 128 && 2 != 1 && 128 != 1
Assertion failed: Can't allocate new blocks. No free blocks left. (kvCacheManager.cpp:640)
Prompt length (9000) exceeds maximum input length (1024).
"""


def mangled(data):
    draw = random.Random(0)
    for _ in range(ROUNDS):
        copy = data
        for _ in range(draw.randint(1, 2)):
            at = draw.randrange(len(copy) + 1)
            copy = copy[:at] + draw.choice(NOISE) + copy[at + draw.randint(0, 3) :]
        yield copy


def reads(parse, argument):
    try:
        parse(argument)
    except InputError:
        return False
    return True


def fuzz(parse, path, data):
    """How many copies were read (True) and refused (False)."""
    tally = Counter()
    for copy in mangled(data):
        path.write_bytes(copy)
        tally[reads(parse, path)] += 1
    return tally


@pytest.mark.parametrize(
    ("parse", "source"),
    [(load_recipe, "engines/whisper.toml"), (read_issues, "fixtures/known_issues.toml")],
)
def test_the_suites_files(tmp_path, parse, source):
    assert len(fuzz(parse, tmp_path / "a.toml", (suite_root() / source).read_bytes())) == 2


def test_a_policy(tmp_path):
    assert len(fuzz(read_policy, tmp_path / "a.toml", POLICY)) == 2


def test_a_run_record(tmp_path):
    tests = {"a": Result("whisper", [Attempt(Outcome.FAILED, seconds=1.5)])}
    save_run(Run("sim", "1", True, Runtime("1.0.0", True, "", "cpu", frozenset()), tests), tmp_path)
    path = tmp_path / "run.json"
    assert len(fuzz(lambda _: load_run(tmp_path), path, path.read_bytes())) == 2


@pytest.mark.parametrize(
    "data",
    [LOG, LOG.decode().encode("utf-16"), gzip.compress(LOG, mtime=0)],
    ids=["plain", "utf-16", "gzip"],
)
def test_a_log(tmp_path, data):
    assert fuzz(
        lambda log: explain.run(Namespace(log=log, json=False, release=None)), tmp_path / "a", data
    )[True]


@pytest.mark.parametrize("target", ["1.3.0rc3", "sim:1.0+stock", "tensorrt_llm-1-py3-none-any.whl"])
def test_a_target(tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    Path(target).touch()
    texts = (copy.decode(errors="surrogateescape") for copy in mangled(target.encode()))
    assert {reads(parse_target, text) for text in texts} == {True, False}
