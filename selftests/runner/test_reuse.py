"""A finished run stands for a new one only if nothing that shapes it has changed."""

from dataclasses import replace

import pytest

from trtllm_gate.records.run import Attempt, Outcome, Problem, Result, Run, Runtime, save_run
from trtllm_gate.runner import reuse
from trtllm_gate.runner.environments.environment import Environment
from trtllm_gate.runner.pytest_process import PytestProcess
from trtllm_gate.storage.folders import reserve_files

RUNTIME = Runtime("1.0.0", False, "build", "L4", frozenset(), versions={"driver": "580"})
RUN = Run("installed", "s", True, RUNTIME, {"a": Result("", [Attempt(Outcome.PASSED)])})
RUN.models = {"llama": "1"}
FILES = (
    *("site/tensorrt_llm/__init__.py", "site/tensorrt_llm/libs/a.so", "tree/cpp/a.cpp"),
    *("suite/fixtures/known_issues.toml", "suite/tests/test_a.py", "clips/deep/a.wav"),
)


@pytest.fixture
def saved_runs(tmp_path, monkeypatch):
    for name in FILES:
        write(tmp_path / name, "1")
    monkeypatch.setattr(reuse, "suite_root", lambda: tmp_path / "suite")
    monkeypatch.setattr("trtllm_gate.storage.suite._PACKAGE", tmp_path / "package")
    environment = Environment(variables={"PYTHONPATH": str(tmp_path / "site")})

    def saved_runs(*arguments, target="installed"):
        given = [f"--gate-cache={tmp_path}/cache", "--audio", f"{tmp_path}/clips", *arguments]
        return reuse.SavedRuns(PytestProcess(target, environment), given)

    return saved_runs


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def add(runs, run, folder):
    reserve_files(folder / "out", ["run.json"])
    save_run(run, folder / "out")
    runs.add(run, folder / "out")


@pytest.mark.parametrize("name", [*FILES, "site/torch-2.dist-info/METADATA"])
def test_a_changed_file_spoils_it(saved_runs, tmp_path, name):
    target = f"source:{tmp_path}/tree" if name.startswith("tree") else "installed"
    add(saved_runs(target=target), RUN, tmp_path)
    assert saved_runs(target=target).like(RUN)
    write(tmp_path / name, "22")
    assert not saved_runs(target=target).like(RUN)


def test_so_do_other_arguments_variables_and_conditions(saved_runs, tmp_path, monkeypatch):
    add(saved_runs(), RUN, tmp_path)
    assert (runs := saved_runs()).like(RUN)
    assert not saved_runs("--extended").like(RUN)
    for changes in (
        {"runtime": replace(RUNTIME, gpu="H100")},
        {"runtime": replace(RUNTIME, versions={"driver": "590"})},
        {"runtime": None},
        {"inputs": {"tests/own/test_a.py": "1"}},
        {"models": {"llama": "2"}},
    ):
        assert not runs.like(replace(RUN, **changes))
    monkeypatch.setenv("TLLM_ALLOW_N_GREEDY_DECODING", "1")
    assert not saved_runs().like(RUN)


def failed(signature):
    return {"tests": {"a": Result("", [Attempt(Outcome.FAILED, signature)])}}


@pytest.mark.parametrize(
    "changes",
    [
        {"complete": False},
        {"repeats": 2},
        {"problems": [Problem("collection-error", "")]},
        failed("out-of-memory"),
        failed("cannot-start"),
    ],
)
def test_an_unusable_run_is_not_kept(saved_runs, tmp_path, changes):
    add(saved_runs(), replace(RUN, **changes), tmp_path)
    assert not saved_runs().like(RUN)
