"""Never green on nothing, and nothing left behind."""

import importlib.util
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rig import Suite, eventually, finish

from trtllm_gate.records.run import load_run

PASSES = "def test_it(): pass"
HANGS = """
@pytest.mark.parametrize("n", range(20))
def test_first(n): pass
def test_it(runtime):
    subprocess.run("setsid sleep 600 &", shell=True)
    event("hanging")
    trt.hang()
"""
HANG_WHILE_COLLECTING = """
from trtllm_gate.plugin.worker.fixtures import WORKER

def pytest_configure(config):
    assert config.stash[WORKER].status_dir.read_state().allowed == 600
    config.stash[WORKER].clock.allow("start-up", 0.1)
    trt.hang()
"""


def problems(run):
    return [(problem.kind, problem.signature) for problem in run.record.problems]


@pytest.mark.skipif(bool(importlib.util.find_spec("tensorrt_llm")), reason="one is installed")
def test_no_runtime(tmp_path):
    suite = Suite(tmp_path, PASSES)
    suite.env["PYTHONPATH"] = suite.env["PYTHONPATH"].replace("site", "nowhere")
    run = suite.run()
    assert run.status == 4
    assert "--runtime sim" in run.output


@pytest.mark.parametrize(
    ("env", "problem", "text"),
    [
        ({"FAKE_ON_IMPORT": "hang()"}, ("import-failed", "timeout"), "in hang"),
        ({"FAKE_ON_IMPORT": "segfault()"}, ("import-failed", "segfault"), "in segfault"),
        ({"FAKE_ON_IMPORT": "from . import cuda"}, ("import-failed",) * 2, "name 'cuda'"),
        ({"FAKE_ON_IMPORT": "del capabilities"}, ("probe-failed",) * 2, "capabilities"),
        ({"FAKE_GPU": "cpu"}, ("no-gpu", "no-gpu"), "needs a GPU"),
    ],
)
def test_a_runtime_that_is_of_no_use(tmp_path, env, problem, text):
    suite = Suite(tmp_path, PASSES)
    limit = 1 if "timeout" in problem else 60
    run = suite.run(f"--startup-timeout={limit}", **env)
    assert run.status == 4
    assert problems(run) == [problem]
    assert text in run.output
    assert suite.processes() == []


def test_workers_that_die_while_collecting_are_not_replaced_for_ever(tmp_path):
    suite = Suite(tmp_path, PASSES, fixtures=HANG_WHILE_COLLECTING)
    run = suite.run()
    assert run.status == 1
    assert problems(run) == [("workers-died", "timeout")]
    assert suite.processes() == []


def test_a_broken_fixture_module(tmp_path):
    run = Suite(tmp_path, PASSES, fixtures="import no_such_module").run()
    assert run.status == 1
    assert "no_such_module" in run.record.problems[0].message


def test_nothing_but_skips(tmp_path):
    run = Suite(tmp_path, "def test_it(): unsupported('no')").run("-n0")
    assert run.status == 5
    assert "no test ran" in run.output


def test_a_probe_that_disagrees_with_the_version_is_only_noted(tmp_path):
    run = Suite(tmp_path, PASSES).run("-n0", FAKE_LACKS="trtllm-build")
    assert run.status == 0
    assert "has trtllm-build, but the probe did not find it" in run.output


def test_the_controller_imports_no_runtime_and_plain_pytest_keeps_a_record(tmp_path):
    suite = Suite(tmp_path, PASSES)
    hook = """
import sys
def pytest_unconfigure(config):
    print("imported:", {"torch", "tensorrt_llm", "fixtures.runtimes"} & set(sys.modules))
"""
    suite.write("tests/conftest.py", hook)
    run = suite.run("--run-dir=")
    assert run.status == 0
    assert "imported: set()" in run.output
    (folder,) = filter(Path.is_dir, (tmp_path / "cache/runs").iterdir())
    assert f"record and logs: {folder}" in run.output


def test_a_run_folder_after_a_space_and_no_usage_reports(tmp_path):
    suite = Suite(tmp_path, "def test_it(): assert os.environ['TRTLLM_NO_USAGE_STATS'] == '1'")
    command = [sys.executable, "-m", "pytest", "--run-dir", str(tmp_path / "new")]
    process = suite.spawn(command, suite.root, {"TRTLLM_NO_USAGE_STATS": "0"})
    assert finish(process, tmp_path / "new").says("test_it") == ("passed", "")


def test_without_xdist_it_says_what_to_install(tmp_path):
    suite = Suite(tmp_path, PASSES)
    hide = "import sys; sys.modules.update(xdist=None, execnet=None)\n"
    suite.write("conftest.py", hide + (suite.root / "conftest.py").read_text())
    run = suite.run()
    assert run.status == 4
    assert "the suite needs pytest-xdist" in run.output


def test_listing_needs_no_run(tmp_path):
    run = Suite(tmp_path, "def test_it(runtime): pass").run("--collect-only", "-q", "-n", "2")
    assert run.status == 0
    assert "tests/whisper/test_it.py::test_it" in run.output
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("argument", "text"),
    [("--runtime=1.2.1", "a 'source:' or a 'sim'"), ("--test-timeout=nan", "positive number")],
)
def test_bad_options(tmp_path, argument, text):
    run = Suite(tmp_path, PASSES).run(argument)
    assert run.status == 4
    assert text in run.output


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_ended_run_leaves_a_partial_record_and_spares_bystanders(tmp_path, number):
    suite = Suite(tmp_path, HANGS)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        process = suite.start()
        assert eventually(lambda: "hanging" in suite.events())
        assert eventually(lambda: len(load_run(tmp_path / "run").decisive()) == 20)
        process.send_signal(number)
        run = finish(process, tmp_path / "run")
        assert eventually(lambda: not suite.processes())
        assert bystander.poll() is None
        bystander.kill()
    assert run.status == (-number if number == signal.SIGKILL else 2)
    assert not run.record.complete
    assert (len(run.record.tests), len(run.record.decisive())) == (21, 20)
    assert not list((tmp_path / "tmp").glob("trtllm-gate-*"))
