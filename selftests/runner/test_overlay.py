"""The user's own environment, as a target and under `tox -e gpu`."""

import os
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from rig import SITE, finish
from rig.command import gate
from rig.packages import Index, runtime_source, wheel

TESTS = """
def test_it(record_output):
    import shutil, torch
    record_output("found", [trt.__file__, torch.__file__, shutil.which("trtllm-build")])
"""
TOX = """
import pathlib, sys
from trtllm_gate.storage import suite as suite_files
suite_files.suite_root = pathlib.Path.cwd
from trtllm_gate.commands import tox_gpu as gpu
sys.exit(gpu.main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    with Index(tmp_path_factory.mktemp("index")) as index:
        yield index.suite(tmp_path_factory.mktemp("overlay"), TESTS)


@pytest.fixture(scope="module")
def host(suite):
    """Like a vendor's image: builds that no index has, unmet requirements and an old pytest."""
    root = suite.base / "my env é"
    venv.create(root, symlinks=True)
    (site,) = root.glob("lib/*/site-packages")
    for name, version, files in [
        ("tensorrt_llm", "1.0.0", {"tensorrt_llm/__init__.py": runtime_source("1.0.0")}),
        ("torch", "2.8.0a0+nv25.6", {"torch.py": (SITE / "torch.py").read_text()}),
        ("pytorch_triton", "3.3.0+nv", {"triton.py": ""}),
        ("numpy", "1.26.4", {}),
        ("pytest", "8.1.1", {}),
    ]:
        with zipfile.ZipFile(wheel(suite.base, name, version, files, ["unmet"])) as archive:
            archive.extractall(site)
    (root / "bin/trtllm-build").touch(0o755)
    return root


def files_in(root):
    found = (path for path in root.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.lstat().st_mtime for path in found if not path.is_dir()}


def under_tox(suite, *folders):
    command = [sys.executable, "-c", TOX, f"--run-dir={suite.base / 'run'}"]
    path = os.pathsep.join(map(str, [Path(sys.executable).parent, *folders]))
    return finish(suite.spawn(command, suite.root, {"PATH": path}), suite.base / "run")


def test_only_what_is_missing_is_added_and_elsewhere(suite, host):
    before = files_in(host)
    run = gate(suite, "run", host.name, "--out", "out", "--", "-n1")
    assert run.status == 0
    assert all(path.startswith(str(host)) for path in run["test_it"].outputs["found"])
    added = {path.stem for path in suite.base.glob("cache/environments/*/lib/*/*/*.dist-info")}
    assert added == {"oracle-1.0", "psutil-7.0", "pytest-9.0"}
    assert files_in(host) == before


def test_tox_finds_the_runtime_behind_its_own_environment(suite, host):
    run = under_tox(suite, host / "bin")
    assert run.status == 0
    assert run.record.runtime.package_dir.startswith(str(host))


def test_tox_without_a_runtime_says_how_to_get_one(suite):
    run = under_tox(suite)
    assert run.status == 2
    assert 'pip install ".[gpu]"' in run.output


def test_an_environment_without_the_runtime_is_refused(suite):
    venv.create(suite.base / "empty", symlinks=True)
    run = gate(suite, "run", "empty/bin/python", "--out", "none")
    assert run.status == 2
    assert "TensorRT-LLM is not installed for" in run.output
