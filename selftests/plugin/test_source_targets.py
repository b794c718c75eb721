"""`source:` targets, with a hand-made package in place of a release."""

import os
import zipfile

import pytest
from preflight.index_server import Index, wheel_name
from rig import SITE, Suite

from trtllm_gate.plugin.variables import export
from trtllm_gate.standins import switch
from trtllm_gate.targets import parse_runtime
from trtllm_gate.util import pip_settings
from trtllm_gate.util.errors import InputError

PACKAGE = {
    "tensorrt_llm/__init__.py": (SITE / "tensorrt_llm/__init__.py").read_text(),
    "tensorrt_llm/version.py": '__version__ = "1.0.0"\n',
    "tensorrt_llm/native.py": "from tensorrt_llm.bindings import NewThing\n",
}
METADATA = {"tensorrt_llm-1.0.0.dist-info/METADATA": "Version: 1.0.0"}
IN_A_WHEEL = PACKAGE | METADATA | {"tensorrt_llm/bindings/__init__.pyi": "class NewThing: ..."}
TESTS = """
from contextlib import suppress
from trtllm_gate.plugin import not_testable
from trtllm_gate.standins.errors import entry_point

def test_the_trees_own_code(record_output):
    record_output("file", trt.__file__)

def test_native(runtime): pass

def test_says_so_itself(): not_testable("no second GPU")

def test_swallowed_gap():
    from tensorrt_llm.native import NewThing
    with suppress(Exception):
        NewThing()

def test_our_mistake():
    entry_point(lambda: {}["key"])()
"""


def write_tree(folder):
    (folder / "tensorrt_llm").mkdir(parents=True)
    for name, text in PACKAGE.items():
        (folder / name).write_text(text)
    return folder


def write_wheel(folder):
    with zipfile.ZipFile(folder / wheel_name("1.0.0"), "w") as wheel:
        for name, text in IN_A_WHEEL.items():
            wheel.writestr(name, text)
        wheel.writestr("tensorrt_llm/libs/libtensorrt_llm.so", "native code")
        wheel.writestr("tensorrt_llm/../../outside.py", "")
    return folder / wheel_name("1.0.0")


def contents(tree):
    files = (path for path in tree.rglob("*") if path.is_file() and path.suffix != ".json")
    return {str(path.relative_to(tree)): path.read_text() for path in files}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return write_tree(tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def run(tmp_path_factory, tree):
    suite = Suite(tmp_path_factory.mktemp("source"), TESTS)
    real_torch = os.environ.get("PYTHONPATH", "")
    return suite.run(f"--runtime=source:{tree}", PYTHONPATH=real_torch, PYTHONDONTWRITEBYTECODE="")


def test_the_record_says_whose_code_ran(run, tree):
    runtime = run.record.runtime
    assert (runtime.kind, runtime.simulated, runtime.gpu) == ("source", True, "cpu")
    assert (runtime.version, run.record.target) == ("1.0.0", f"source:{tree}")
    assert set(runtime.parts) == {"upstream", "ours"}
    assert runtime.versions["stand-ins"]
    assert run["test_the_trees_own_code"].outputs["file"] == f"{tree}/tensorrt_llm/__init__.py"
    assert run.record.problems == []
    assert "runtime: SOURCE" in run.output


def test_native_code_is_not_testable(run):
    assert (run["test_native"].not_testable, run["test_native"].capability) == (True, "executor")
    assert run["test_says_so_itself"].not_testable
    assert run["test_says_so_itself"].message == "no second GPU"


def test_a_gap_or_a_mistake_in_the_stand_ins_is_named(run):
    assert run.says("test_swallowed_gap") == ("failed", "no-stand-in")
    assert "NewThing" in run["test_swallowed_gap"].message
    assert run.says("test_our_mistake") == ("failed", "stand-in-error")


def test_the_tree_is_never_written_to(run, tree):
    assert sorted(path.name for path in tree.rglob("*")) == sorted(
        ["tensorrt_llm", *(name.partition("/")[2] for name in PACKAGE)]
    )
    assert contents(tree) == PACKAGE


def selected_tree(origin, cache):
    with pytest.MonkeyPatch.context() as patch:
        export(patch, parse_runtime(f"source:{origin}"), workers=1, cache=cache)
        return switch.active_tree()


def test_a_wheel_gives_its_python_its_stubs_and_its_requirements(tmp_path):
    unpacked = selected_tree(write_wheel(tmp_path), tmp_path / "cache")
    assert unpacked.is_relative_to(tmp_path / "cache")
    assert contents(unpacked) == IN_A_WHEEL
    assert not list(tmp_path.rglob("outside.py"))


def test_a_version_is_fetched_from_the_index_once(tmp_path, monkeypatch):
    write_wheel(tmp_path)
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(pip_settings, "_configured", dict)  # no index but the one below
    monkeypatch.setenv("no_proxy", "*")
    with Index(tmp_path) as index:
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        fetched = selected_tree("1.0.0", tmp_path / "cache")
        requests = index.wheel_requests
        assert selected_tree("1.0.0", tmp_path / "cache") == fetched
        assert index.wheel_requests == requests > 0
    assert contents(fetched) == IN_A_WHEEL


def test_missing_packages_are_named_with_the_command_that_installs_them(tmp_path):
    tree = write_tree(tmp_path / "tree")
    (tree / "tensorrt_llm/needs.py").write_text(
        "import packaging\nimport pytest\nimport absent_package"
    )
    (tree / "requirements.txt").write_text("packaging\npytest<1\nabsent-package")
    with pytest.raises(InputError, match="`pip install 'pytest<1' absent-package`") as error:
        selected_tree(tree, tmp_path)
    assert f"trtllm-gate run source:{tree}" in str(error.value)


def test_a_folder_that_is_no_release_is_refused(tmp_path):
    with pytest.raises(InputError, match="this is not TensorRT-LLM"):
        selected_tree(tmp_path, tmp_path)
