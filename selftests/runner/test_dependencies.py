"""Which versions and builds of a release's dependencies are installed, by the real uv."""

import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from rig.packages import Index, runtime_source, wheel

from trtllm_gate.runner.environments import available, store
from trtllm_gate.runner.environments.dependencies import torch_backend
from trtllm_gate.runner.environments.release import for_wheel

RELEASE_DAY = datetime.fromisoformat("2025-09-24T00:00:00+00:00")


class DatedIndex(Index):
    """Gives the upload dates in `dates`, as the public index does."""

    def publish(self, name, dates):
        links = [
            f'<a href="{wheel(self.public, name, version).name}" data-upload-time="{date}">x</a>'
            for version, date in dates.items()
        ]
        (self.public / name / "index.html").write_text("\n".join(links))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with DatedIndex(tmp_path_factory.mktemp("index")) as index:
        index.publish("rotting", {"1.0": "2025-01-01T00:00:00Z", "2.0": "2026-06-01T00:00:00Z"})
        for version in ("25.0.1", "27.0.0"):
            wheel(index.public, "pyarrow", version)
        yield index


@pytest.fixture
def install(index, tmp_path, monkeypatch):
    """Installs a release with these requirements, and gives its environment."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    settings = index.suite(tmp_path, "").env
    for name in [name for name in settings if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.setenv(name, settings[name])
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.setattr(store, "suite_requirements", lambda: ["psutil"])
    monkeypatch.setattr(available.Catalogue, "release_date", lambda _: RELEASE_DAY)

    def install(*requires):
        files = {"tensorrt_llm/__init__.py": runtime_source("1.0.0")}
        return for_wheel(wheel(tmp_path, "tensorrt_llm", "1.0.0", files, requires), tmp_path)

    return install


def ask(environment, program):
    command, env = [environment.python, "-c", program], os.environ | environment.variables
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def versions_in(environment):
    program = (
        "import json, importlib.metadata as m;"
        "print(json.dumps({it.name: it.version for it in m.distributions()}))"
    )
    return json.loads(ask(environment, program))


def test_a_dependency_is_as_it_was_on_the_releases_day(install):
    found = versions_in(install("rotting", "torch", "unwanted; extra == 'devel'"))
    assert (found["rotting"], found["torch"]) == ("1.0", "2.7.1")  # torch's file has no date


@pytest.mark.parametrize(("numpy", "pyarrow"), [("numpy<2", "25.0.1"), ("numpy", "27.0.0")])
def test_without_dates_the_known_constraints_hold(install, numpy, pyarrow):
    assert versions_in(install(numpy, "pyarrow"))["pyarrow"] == pyarrow


def test_a_requirement_on_a_url(install, index):
    path = wheel(index.vendor, "etcd3", "0.12")
    found = versions_in(install(f"etcd3 @ {index.url}/vendor/etcd3/{path.name}"))
    assert found["etcd3"] == "0.12"


def test_another_runtime_on_pythonpath_is_left_out(install, tmp_path, monkeypatch):
    for name in ("other/tensorrt_llm/__init__.py", "mine/helpers.py"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'other'}{os.pathsep}{tmp_path / 'mine'}")
    program = "import helpers, importlib.util as u; print(u.find_spec('tensorrt_llm').origin)"
    environment = install()
    assert Path(ask(environment, program)).is_relative_to(Path(environment.python).parents[1])


def test_pythons_library_loads_by_both_of_its_names(install):
    environment = install()
    links = Path(environment.variables["LD_LIBRARY_PATH"].split(os.pathsep)[0])
    short = f"libpython3.{sys.version_info.minor}.so"
    assert {path.name for path in links.iterdir() if path.is_file()} == {short, f"{short}.1.0"}
    ask(environment, f"import ctypes; ctypes.CDLL('{short}'); ctypes.CDLL('{short}.1.0')")


@pytest.mark.parametrize(
    ("requirements", "compute_capability", "backend"),
    [
        (["cuda-python>=12,<13", "torch>=2.7.1,<=2.8.0a0", "nvidia-nccl-cu12"], 9.0, None),
        (["cuda-python>=12,<13", "torch>=2.7.1,<=2.8.0a0"], 12.0, "cu128"),
        (["cuda-python", "torch>=2.5.1,<=2.6.0a0"], 10.0, None),
        (["cuda-python>=13", "torch>=2.10.0"], 8.9, "cu130"),
        (["torch>=2.9.1", "nvidia-nccl-cu13"], 10.0, "cu130"),
    ],
)
def test_torch_suits_the_releases_cuda_and_the_gpu(requirements, compute_capability, backend):
    assert torch_backend(list(map(Requirement, requirements)), compute_capability) == backend
