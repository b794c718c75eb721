"""Workers behind a socket on loopback, with a cache, temporary folder and secret of their own."""

import re
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from rig import Suite, eventually, finish

TESTS = """
def test_place(gate, record_output, tmp_path):
    record_output("folders", [str(gate.cache_dir), str(gate.run_dir), str(gate.status_dir.folder)])
    trt.log(os.environ["FAR_TOKEN"])

def test_segfault(runtime):
    subprocess.run("setsid sleep 600 &", shell=True)
    trt.log("last words")
    trt.segfault()

def test_killed():
    os.kill(os.getpid(), 9)

def test_hang(gate):
    event("hanging")
    gate.clock.allow("the test", float(os.environ.get("PATIENCE", 0.3)))
    trt.hang()

def test_survivor(runtime): pass
"""


@contextmanager
def far_host(suite, **env):
    far = suite.base / "far"
    far.mkdir()
    env |= {"TRTLLM_GATE_CACHE": str(far / "cache"), "TMPDIR": str(far), "FAR_TOKEN": "hunter2" * 2}
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with suite.spawn(command, far, env) as server:
        try:
            port = re.search(r"(\d+)\)", server.stdout.readline())[1]
            yield server, f"socket=127.0.0.1:{port}"
        finally:
            server.kill()


def only(suite, server):
    return [process.pid for process in suite.processes()] == [server.pid]


def test_a_remote_workers_death_costs_one_test(tmp_path):
    suite = Suite(tmp_path, TESTS)
    with far_host(suite) as (server, spec):
        run = suite.run(f"--tx=2*{spec}")
        assert eventually(lambda: only(suite, server))
        assert suite.run(f"--tx={spec}", "--tx=popen", "-k", "survivor", "--run-dir=").status == 0
    assert (run.status, run.record.complete, run.record.workers) == (1, True, 2)
    assert run.says("test_segfault") == ("crashed", "segfault")
    assert run.says("test_killed") == ("crashed", "killed")
    assert run.says("test_hang") == ("hung", "timeout")
    assert run.says("test_survivor") == ("passed", "")
    assert "last words" in run.log("test_segfault")
    assert run.log("test_place") == "***\n"
    folders = run["test_place"].outputs["folders"]
    assert [Path(each).is_relative_to(tmp_path / "far") for each in folders] == [True] * 3
    assert not list(tmp_path.glob("far/trtllm-gate-*"))


@pytest.mark.parametrize("victim", ["host", "controller"])
def test_when_either_end_dies_the_results_so_far_are_kept(tmp_path, victim):
    suite = Suite(tmp_path, TESTS)
    with far_host(suite, PATIENCE="600") as (server, spec):
        process = suite.start(f"--tx={spec}", "-k", "place or hang")
        assert eventually(lambda: "hanging" in suite.events())
        (server if victim == "host" else process).kill()
        run = finish(process, tmp_path / "run")
        assert eventually(lambda: not suite.processes() or only(suite, server))
    assert not run.record.complete
    if victim == "host":
        assert (run.status, run.says("test_place")) == (2, ("passed", ""))
        assert [problem.kind for problem in run.record.problems] == ["host-lost"]


def test_a_host_with_another_gpu_or_none_at_all_is_refused(tmp_path):
    suite = Suite(tmp_path, TESTS)
    with far_host(suite, FAKE_GPU="Fake H100") as (_, spec):
        unlike = suite.run(f"--tx={spec}")
    absent = suite.run(f"--tx={spec}")
    assert (unlike.status, absent.status) == (4, 4)
    assert '"Fake L4", not "Fake H100"' in unlike.output
    assert "Connection refused" in absent.output


def test_ssh_with_a_stand_in_for_the_command(tmp_path):
    suite = Suite(tmp_path, TESTS)
    suite.write("bin/ssh", '#!/bin/sh\nfor last; do :; done\nFAR_TOKEN=far exec sh -c "$last"\n')
    (suite.root / "bin/ssh").chmod(0o755)
    spec, path = f"--tx=ssh=localhost//python={sys.executable}", suite.env["PATH"]
    run = suite.run(spec, "-k", "place", PATH=f"{suite.root / 'bin'}:{path}")
    assert (run.status, run.log("test_place")) == (0, "far\n")


@pytest.mark.parametrize("arguments", [["--tx=popen//nice=1", "-n2"], ["--tx=popen//via=proxy"]])
def test_workers_that_would_go_unwatched_or_unused_are_refused(tmp_path, arguments):
    run = Suite(tmp_path, TESTS).run(*arguments)
    assert run.status == 4
    assert "--tx" in run.output
