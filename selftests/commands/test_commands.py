"""`run` and `check` on the real command line, with a small suite in place of ours."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from rig import Suite, eventually, finish, issue
from rig.command import gate, start

from trtllm_gate.cli import main
from trtllm_gate.records.run import load_run
from trtllm_gate.runner.pytest_process import suite_arguments
from trtllm_gate.util.errors import InputError

TESTS = """
def test_steady(runtime):
    if "FAKE_HANG" in os.environ:
        event("hanging")
        trt.hang()

def test_fragile(runtime):
    if trt.__version__ != "1.0.0":
        trt.log(trt.BROADCAST)
"""


def verdict(run):
    return json.loads((run.folder / "verdict.json").read_text())


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    issues = issue("test_fragile", "broadcast", versions=">=1.2")
    return Suite(tmp_path_factory.mktemp("commands"), TESTS, issues=issues)


@pytest.fixture(scope="module")
def saved(suite):
    return gate(suite, "run", "installed", "--out", "saved", "--", "-n", "1")


def test_run_saves_a_folder(saved):
    assert saved.status == 0
    assert {"run.json", "junit.xml", "logs", "api.zip"} <= {p.name for p in saved.folder.iterdir()}
    assert json.loads((saved.folder / "run.json").read_text())["runtime"]["simulated"] is False
    assert saved.record.workers == 1
    assert "tests/whisper/test_it.py::test_steady" in saved.record.tests


def test_a_regression_blocks_even_as_a_known_issue(suite, saved):
    options = ("--out", "d1", "--repeat=2", "--", "-n1")
    run = gate(suite, "check", "saved", "installed", *options, FAKE_VERSION="1.2.1")
    assert run.status == 1
    assert "failed 0 of 1 in the baseline, 2 of 2 in the candidate" in run.output
    assert run.output.partition("BLOCKED")[0].count("2 of 2 tests done") >= 2
    (change,) = verdict(run)["changes"]
    assert change["test"] == "tests/whisper/test_it.py::test_fragile"
    assert (change["kind"], change["signature"]) == ("regression", "broadcast")
    assert "Broadcast" in (run.folder / "candidate" / change["log"]).read_text()
    report = run.output.partition("BLOCKED")[2]
    assert "regression [broadcast]" in report
    assert "never checked against this release's source" in report
    assert "issue: known, reported upstream" in report


def test_a_candidate_that_does_not_import_blocks(suite, saved):
    run = gate(suite, "check", "saved", "installed", "--out", "d2", FAKE_ON_IMPORT="1 / 0")
    assert (run.status, verdict(run)["verdict"]) == (1, "blocked")
    assert "ZeroDivisionError" in verdict(run)["changes"][0]["message"]


def test_a_pass_on_a_selection_is_qualified(suite, saved, monkeypatch, capsys):
    test = "tests/whisper/test_it.py::test_steady"
    assert gate(suite, "run", "installed", "--out", "part", "--", test, "-n1").status == 0
    monkeypatch.chdir(suite.base)
    assert main(["check", "part", "part", "--out", "d3"]) == 0
    assert json.loads(Path("d3/verdict.json").read_text())["partial"]
    assert f"only part of the suite: {test}" in capsys.readouterr().out
    assert main(["check", "saved", "part", "--out", "d4"]) == 3


def test_selecting_nothing_is_inconclusive(suite):
    assert gate(suite, "run", "installed", "--out", "d5", "--", "-k", "nil", "-n1").status == 3


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(suite, saved):
    """A check whose baseline is the same as the saved run."""
    return gate(suite, "check", "installed", "installed", "--out", "gate", "--", "-n", "1")


def test_the_same_baseline_is_not_run_twice(finished, saved):
    assert finished.status == 0
    assert "Reusing the run of" in finished.output
    assert "on the baseline" not in finished.output
    assert load_run(finished.folder / "baseline").started == saved.record.started


def test_a_typo_costs_no_result(suite, finished):
    before = contents(finished.folder)
    run = gate(suite, "check", "installed", "installed", "--out", "gate", "--", "--no-such-option")
    assert run.status == 2
    assert "unrecognized arguments: --no-such-option" in run.output
    assert "is that of an earlier check" in run.output
    assert contents(finished.folder) == before


def test_an_interrupted_check_keeps_the_results_and_leaves_no_verdict(suite, finished):
    out = shutil.copytree(finished.folder, suite.base / "again")
    arguments = ("check", "installed", "installed", "--fresh", "--out", "again", "--", "-n", "1")
    process = start(suite, *arguments, FAKE_HANG="1")
    assert eventually(lambda: "hanging" in suite.events())
    process.kill()
    process.communicate()
    assert eventually(lambda: not suite.processes())
    assert not (out / "verdict.json").exists()
    assert (out / "earlier-1/verdict.json").exists()
    assert load_run(out / "baseline/earlier-1").complete
    assert main(["check", *[str(out / "baseline")] * 2, "--out", str(suite.base / "v")]) == 3


def test_a_cancelled_command_lets_pytest_write_its_files(tmp_path):
    suite = Suite(tmp_path, TESTS)
    process = start(suite, "run", "installed", "--out", "d", "--", "-n1", FAKE_HANG="1")
    assert eventually(lambda: "hanging" in suite.events())
    process.terminate()
    run = finish(process, tmp_path / "d")
    assert (run.status, (run.folder / "junit.xml").exists()) == (3, True)
    assert eventually(lambda: not suite.processes())


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["run", "sim"], "logs/mine"),
        (["run", "sim"], "junit.xml"),
        (["check", "sim", "sim"], "verdict.json"),
        (["check", "sim", "sim"], "candidate/run.json"),
    ],
)
def test_a_users_files_are_never_replaced(tmp_path, capsys, command, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert main([*command, "--out", str(tmp_path)]) == 2
    assert "was not made by trtllm-gate" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


def test_a_saved_run_is_not_replaced_by_the_other_side(tmp_path, saved, capsys):
    subprocess.run(["cp", "-r", saved.folder, tmp_path / "candidate"], check=True)
    assert main(["check", str(tmp_path / "candidate"), "sim", "--out", str(tmp_path)]) == 2
    assert "would replace the saved run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("http://127.0.0.1/x.whl", "URL"),
        ("x.whl", "no such wheel"),
        ("x" * 999, "is not 'installed'"),
    ],
    ids=["url", "wheel", "nonsense"],
)
def test_other_targets_are_refused(tmp_path, capsys, target, complaint):
    assert main(["check", "sim", target, "--out", str(tmp_path)]) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("./tests/whisper", "ROOT/tests/whisper"),
        ("-k tests", "ROOT/tests -k tests"),
        ("--deselect tests/whisper", "ROOT/tests --deselect tests/whisper"),
        ("--ignore tests/whisper", "ROOT/tests --ignore ROOT/tests/whisper"),
        ("--ignore=tests/whisper", "ROOT/tests --ignore=ROOT/tests/whisper"),
        ("--audio tests/clips", "ROOT/tests --audio tests/clips"),
        ("--whisper-model models/tiny", "ROOT/tests --whisper-model models/tiny"),
    ],
)
def test_paths_select_in_the_suite(suite, given, expected):
    arguments = suite_arguments(suite.root, given.split())[1:]
    assert arguments == [word.replace("ROOT", str(suite.root)) for word in expected.split()]


@pytest.mark.parametrize("argument", ["tests/wisper", "--runtime=sim", "--tx=popen"])
def test_arguments_that_cannot_work_are_refused(argument):
    with pytest.raises(InputError, match=argument.partition("=")[0]):
        suite_arguments(Path("/no/suite"), [argument])
