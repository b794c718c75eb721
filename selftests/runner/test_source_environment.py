"""The environment of a source target has what it needs, and none of the host's other packages."""

import subprocess
import zipfile

import pytest
from rig.packages import Index, wheel

from trtllm_gate.runner.environments import source, store
from trtllm_gate.util.pip_settings import PipSettings

LOOK = """
import importlib.util, library
print(library.VERSION, *(bool(importlib.util.find_spec(name)) for name in ("shared", "optional")))
print(importlib.import_module("shared").ORIGIN)
"""


def install(site, name, version, text="", requires=()):
    with zipfile.ZipFile(
        wheel(site.parent, name, version, {f"{name}.py": text}, requires)
    ) as files:
        files.extractall(site)
        (site / f"{name}-{version}.dist-info/RECORD").write_text("\n".join(files.namelist()))


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Its `library` is too new for the release, and brought `optional` with it."""
    site = tmp_path / "host" / "site"
    install(site, "library", "2.0", "VERSION = 2", ["shared", "optional"])
    install(site, "shared", "1.0", "ORIGIN = 'host'")
    install(site, "optional", "1.0")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(store, "project_requirements", list)
    monkeypatch.setattr(store, "suite_requirements", lambda: ["library"])
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("no_proxy", "*")
    with Index(tmp_path / "index") as index:
        wheel(index.public, "library", "1.0", {"library.py": "VERSION = 1"}, ["shared"])
        wheel(index.public, "shared", "1.0", {"shared.py": "ORIGIN = 'index'"})
        monkeypatch.delenv("UV_INDEX_URL", raising=False)
        monkeypatch.setattr(source, "pip_settings", lambda: PipSettings(f"{index.url}/simple"))
        yield site


def test_it_borrows_only_what_it_needs_and_outlasts_other_installs(host, tmp_path):
    tree = tmp_path / "tree"
    (tree / "tensorrt_llm").mkdir(parents=True)
    (tree / "tensorrt_llm/version.py").write_text("import library\n__version__ = '1.0.0'")
    (tree / "requirements.txt").write_text("library<2")
    environment = source.for_source(str(tree), tmp_path / "cache")
    seen = subprocess.check_output([environment.python, "-I", "-c", LOOK], text=True)
    assert seen.split() == ["1", "True", "False", "host"]

    install(host, "unrelated", "1.0")
    assert source.for_source(str(tree), tmp_path / "cache") == environment
