"""A command that shares its folder, or has no terminal or no home."""

import getpass
import os
import pwd
import subprocess
import sys

import pytest
from rig.records import PASSED, failed, run_of

from trtllm_gate.cli import main
from trtllm_gate.records.run import save_run
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.folders import exclusive

TEST = "tests/a/test_b.py::test_c"
CHECK = ["check", "old", "new", "--out", "out"]


@pytest.fixture(autouse=True)
def saved_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, attempt in (("old", PASSED), ("new", failed())):
        (tmp_path / name).mkdir()
        save_run(run_of({TEST: attempt}), tmp_path / name)


@pytest.mark.parametrize(
    ("busy", "command"),
    [
        ("out", CHECK),
        ("out/candidate", ["check", "old", "sim", "--out", "out"]),
        ("out", ["run", "sim", "--out", "out"]),
        ("out", ["bisect", "old", "new", "--between", "sim", "--out", "out"]),
    ],
)
def test_a_folder_that_another_command_writes_is_refused(tmp_path, capsys, busy, command):
    with exclusive(tmp_path / busy):
        assert main(command) == 2
    assert "another trtllm-gate is writing to" in capsys.readouterr().err


def test_the_refused_command_removes_nothing(tmp_path):
    assert main(CHECK) == 1
    with exclusive(tmp_path / "out"):
        assert main(CHECK) == 2
    assert (tmp_path / "out/verdict.json").exists()


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_the_status_survives_the_loss_of_standard_output(tmp_path, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-m", "trtllm_gate", *CHECK]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert (tmp_path / "out/verdict.json").exists()


def test_a_user_with_no_home_and_no_name(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cache_root().is_relative_to(tmp_path)
    assert main(["cache"]) == 0
    assert cache_root().is_relative_to(os.environ["HOME"])
    assert getpass.getuser()


@pytest.mark.parametrize("times", ["0", "-1", "two"])
def test_a_bad_number_of_repeats_is_refused(capsys, times):
    with pytest.raises(SystemExit, match="2"):
        main([*CHECK, f"--repeat={times}"])
    assert "not a whole number of 1 or more" in capsys.readouterr().err


def test_saved_runs_cannot_be_repeated(capsys):
    assert main([*CHECK, "--repeat=2"]) == 2
    assert "--repeat would have no effect" in capsys.readouterr().err
