"""A command that is cut short, or whose runtime is hopeless, loses nothing and never passes."""

import json
import os
import resource
import signal

import psutil
import pytest
from rig import Suite, eventually, finish
from rig.command import gate, start

from trtllm_gate.cli import main
from trtllm_gate.records.run import load_run

SECRET = "hunter2hunter2"
TESTS = """
from trtllm_gate.testkit.engines.builder import Checkpoint, EngineBuilder, Recipe

def test_first(runtime): pass

def test_engine(gate):
    cache = gate.cache_dir / "engines"
    builder = EngineBuilder(cache, gate.run_dir, "1.0.0", "L4", os.environ, 600)
    recipe = Recipe("tiny", "llama", "", {"decoder": ()})
    event("asking")
    built = builder.build(recipe, "decoder", Checkpoint({}, {}))
    assert (built.path / "rank0.engine").read_text() == "whole\\n"
"""
BUILD = """#!/bin/sh
set -e
echo "logging in with $MY_TOKEN"
echo half | tee "$4/config.json" > "$4/rank0.engine"
echo building >> "$EVENTS"
eval "$MIDWAY"
echo whole > "$4/rank0.engine"
"""
RUN = ("run", "installed", "--out", "d", "--", "-n1")


@pytest.fixture
def suite(tmp_path):
    suite = Suite(tmp_path, TESTS)
    suite.write("bin/trtllm-build", BUILD)
    (suite.root / "bin/trtllm-build").chmod(0o755)
    suite.env |= {"PATH": f"{suite.root / 'bin'}:{os.defpath}", "MY_TOKEN": SECRET}
    return suite


def compared_with_itself(folder):
    return main(["check", str(folder), str(folder), "--out", str(folder.with_name("verdict"))])


def holds_secret(folder):
    return any(SECRET.encode() in p.read_bytes() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 3)])
def test_ended_during_a_build(suite, number, status):
    process = start(suite, *RUN, MIDWAY="sleep 600")
    assert eventually(lambda: "building" in suite.events())
    os.killpg(process.pid, number)
    run = finish(process, suite.base / "d")
    assert run.status == status
    assert eventually(lambda: not suite.processes())
    assert not run.record.complete
    assert compared_with_itself(run.folder) == 3
    assert not holds_secret(suite.base / "d")
    assert not holds_secret(suite.base / "tmp")
    if number == signal.SIGKILL:  # it alone leaves half an engine behind
        assert gate(suite, *RUN).status == 0
        assert suite.events().count("building") == 2


def test_a_disk_that_fills_during_a_build(suite):
    midway = "echo '##[error] from the log'; /bin/echo engine > /dev/full"
    run = gate(suite, RUN[0], "-v", *RUN[1:], MIDWAY=midway, LC_ALL="C")
    assert (run.status, run.says("test_engine")) == (3, ("failed", "disk-full"))
    # With -v the traceback is shown, but nothing in it is a command for CI.
    assert "from the log" in run.output.partition("= FAILURES =")[2]
    assert "##[" not in run.output


def test_a_record_that_can_no_longer_be_written(suite):
    """A limit on the size of files stands in for a full disk."""
    process = start(suite, *RUN, MIDWAY='until [ -e "$EVENTS.go" ]; do sleep 0.05; done')
    assert eventually(lambda: "building" in suite.events())
    command = psutil.Process(process.pid)
    for each in (command, *command.children()):
        each.rlimit(resource.RLIMIT_FSIZE, (100, 100))
    (suite.base / "events.go").touch()
    run = finish(process, suite.base / "d")
    assert run.status == 3
    assert eventually(lambda: not suite.processes())
    assert compared_with_itself(run.folder) == 3


def test_two_gates_share_a_cache_and_mend_its_damage(suite):
    overlap = 'until [ "$(grep -c asking "$EVENTS")" = 2 ]; do sleep 0.05; done; sleep 0.3'
    both = [start(suite, *RUN[:3], out, *RUN[4:], MIDWAY=overlap) for out in ("a", "b")]
    assert [finish(process, None).status for process in both] == [0, 0]
    assert suite.events().count("building") == 1
    (engine,) = suite.base.glob("cache/engines/*/rank0.engine")
    engine.write_text("whale\n")
    assert gate(suite, *RUN).status == 0
    assert suite.events().count("building") == 2


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    tests = "@pytest.mark.parametrize('n', range(40))\ndef test_it(runtime, n): pass"
    suite = Suite(tmp_path_factory.mktemp("hopeless"), tests)
    assert gate(suite, *RUN).status == 0
    return suite


@pytest.mark.parametrize(
    ("on_import", "signatures"),
    [
        ("Runtime = segfault", {"cannot-start"}),
        ("hang()", {"timeout"}),
        ("for _ in range(1000): log('x' * 10**6); __import__('time').sleep(0.002)", {"log-flood"}),
    ],
    ids=["crashes in every test", "hangs on import", "prints 1 GB"],
)
def test_a_hopeless_candidate_blocks(good, on_import, signatures):
    options = ["-n1", "--startup-timeout=1"] if on_import == "hang()" else ["-n1"]
    arguments = ("check", "d", "installed", "--out", "v", "--", *options)
    run = gate(good, *arguments, FAKE_ON_IMPORT=on_import)
    changes = json.loads((run.folder / "verdict.json").read_text())["changes"]
    assert (run.status, {change["signature"] for change in changes}) == (1, signatures)
    if "cannot-start" in signatures:  # the retries had no further try
        attempts = [it.attempts for it in load_run(run.folder / "candidate").tests.values()]
        assert sum(at.signature == "segfault" for each in attempts for at in each) == 2
    assert sum(path.stat().st_size for path in run.folder.rglob("*")) < 2 << 20
    assert eventually(lambda: not good.processes())


def test_no_room_for_the_verdict(good, tmp_path, capsys):
    (tmp_path / ".verdict.json.partial").symlink_to("/dev/full")
    assert main(["check", *[str(good.base / "d")] * 2, "--out", str(tmp_path)]) == 3
    assert "No space left" in capsys.readouterr().err
    assert not (tmp_path / "verdict.json").exists()


def test_a_bug_of_ours_does_not_read_as_blocked(good, monkeypatch, capsys):
    monkeypatch.setattr("trtllm_gate.commands.check.judge", None)
    assert compared_with_itself(good.base / "d") == 3
    assert "TypeError" in capsys.readouterr().err
