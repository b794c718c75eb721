"""Versions and wheels as targets, installed by the real uv."""

import json
import os
import signal

import pytest
from rig import eventually, finish
from rig.command import gate, start
from rig.packages import Index, wheel

from trtllm_gate.records.run import load_run
from trtllm_gate.runner.environments.release import pythons_of

TESTS = """
def test_it(record_output):
    from importlib.metadata import version
    record_output("oracle", version("oracle"))
    assert trt.__version__ < "1.2"
"""
ONE = ("--", "-n1")


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with Index(tmp_path_factory.mktemp("index")) as index:
        wheel(index.vendor, "kernels", "4.3.0.dev0")
        wheel(index.public, "kernels", "4.2.0")
        index.release("1.0.0", requires=["torch", "numpy<2", "kernels==4.3.0.dev0"])
        index.release("1.0.1", requires=["torch==99"])
        index.release("1.0.2", tag="cp312-cp312-win_amd64")
        index.stub("1.0.3")
        index.release("1.1.0", extra="import tensorrt_llm.no_such_library", stub=False)
        index.release("1.2.0")
        index.release("1.3.0")
        yield index


@pytest.fixture(scope="module")
def suite(index, tmp_path_factory):
    return index.suite(tmp_path_factory.mktemp("releases"), TESTS)


@pytest.fixture(scope="module")
def saved(suite):
    return gate(suite, "run", "v1.0.0", "--out", "saved", *ONE)


def test_a_version_comes_from_the_stubs_index_in_one_resolve_with_the_suite(saved):
    assert saved.status == 0
    assert (saved.record.target, saved.record.runtime.version) == ("1.0.0", "1.0.0")
    assert saved["test_it"].outputs == {"oracle": "1.0"}  # 2.0 needs the numpy that it forbids


def test_a_cached_environment_needs_no_index(suite, index, saved):
    before = index.requests
    assert gate(suite, "run", "1.0.0", "--out", "again", *ONE).status == 0
    assert index.requests == before


@pytest.mark.parametrize(
    ("version", "cause"),
    [("1.0.1", "torch==99"), ("1.0.2", "no wheel is for Linux"), ("1.0.3", "only a stub")],
)
def test_a_candidate_that_does_not_install_is_named(suite, saved, version, cause):
    run = gate(suite, "check", "saved", version, "--out", version + "-out", *ONE)
    changes = json.loads((run.folder / "verdict.json").read_text())["changes"]
    (message,) = (it["message"] for it in changes if it["signature"] == "install-failed")
    assert run.status == 3
    assert f"{version} could not be installed" in message
    assert cause in message
    assert not [p for p in run.folder.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]
    folders = [path for path in (suite.base / "cache/environments").iterdir() if path.is_dir()]
    assert all((folder / "trtllm-gate.json").exists() for folder in folders)


@pytest.mark.parametrize(
    ("version", "number", "status"),
    # The index is shared, so these are older than any release that another test looks for.
    [("1.0.0rc1", signal.SIGKILL, -9), ("1.0.0rc2", signal.SIGINT, 3)],
)
def test_an_install_that_was_cut_short_is_made_again(suite, index, version, number, status):
    index.release(version, requires=["late"])
    wheel(index.public, "late", "1.0")
    arguments = ("run", version, "--out", f"cut-{version}", *ONE)
    with index.stalling("/late/") as stalled:
        process = start(suite, *arguments, UV_NO_CACHE="1")
        assert stalled.wait(60)
        os.killpg(process.pid, number)
        assert finish(process, None).status == status
        assert eventually(lambda: not suite.processes())
    assert not (suite.base / f"cut-{version}/run.json").exists()
    assert gate(suite, *arguments).status == 0


def test_a_wheel_that_does_not_import_blocks(suite, index, saved):
    (path,) = index.vendor.glob("*/tensorrt_llm-1.1.0-*")
    run = gate(suite, "check", "saved", str(path), "--out", "wheel", *ONE)
    assert run.status == 1
    assert "no_such_library" in (run.folder / "verdict.json").read_text()


def test_a_mistyped_version_is_refused_before_anything_runs(suite, saved):
    run = gate(suite, "check", "1.0.0", "1.9", "--out", "typo", *ONE)
    assert run.status == 2
    assert "the newest are 1.0.2, 1.0.3, 1.1.0, 1.2.0, 1.3.0" in run.output
    assert not (run.folder / "baseline/run.json").exists()


def test_bisect_passes_over_what_does_not_install_or_import(suite, saved):
    no_retries = "import trtllm_gate.runner.retries as it; it.ROUNDS = 0"
    run = gate(suite, "bisect", "saved", "1.3.0", "--out", "search", *ONE, patch=no_retries)
    assert run.status == 3
    assert "is among 1.0.1, 1.0.2, 1.0.3, 1.1.0, 1.2.0." in run.output
    assert "1.0.1: passed over: 1.0.1 could not be installed" in run.output
    assert "1.1.0: passed over: tensorrt_llm does not import" in run.output
    assert "1.2.0: bad: regression [AssertionError]" in run.output
    assert load_run(run.folder / "5-1.2.0").selection  # it ran only what was followed


def test_the_python_comes_from_the_wheels_for_this_machine():
    tags = ["cp310-cp310-linux_x86_64", "cp312-cp312-manylinux_2_28_x86_64"]
    tags += ["cp38-cp38-linux_x86_64", "cp311-cp311-linux_aarch64", "cp313-cp313-win_amd64"]
    wheels = [f"tensorrt_llm-1.0.0-{tag}.whl" for tag in tags]
    assert pythons_of(wheels, "x86_64") == ["3.12", "3.10"]
    assert pythons_of(wheels, "aarch64") == ["3.11"]
