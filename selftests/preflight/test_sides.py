import json
import zipfile
from pathlib import Path

import pytest
from preflight import releases

from trtllm_gate.preflight import load_api
from trtllm_gate.preflight.sources.snapshot import save_api

SOURCE = "from tensorrt_llm.bindings.executor import Request\nRequest([1], max_new_tokens=1)"
FILES = releases.distribution(releases.NEW, "1.0.0")


def wheel(root):
    return releases.write_wheel(root / "tensorrt_llm-1.0.0-py3-none-any.whl", FILES)


def venv(root):
    releases.write(root / "lib/python3.12/site-packages", FILES)
    return releases.write(root, {"bin/python": "", "pyvenv.cfg": ""})


def interpreter(root):
    return venv(root) / "bin/python"


def venv_over_system_packages(root):
    releases.write(root / "usr/local/lib/python3.12/dist-packages", FILES)
    config = f"home = {root}/usr/bin\ninclude-system-site-packages = true\n"
    return releases.write(root / "env", {"pyvenv.cfg": config})


def tree(root):
    package = {name: text for name, text in FILES.items() if "dist-info" not in name}
    requirements = "-c constraints.txt\ntorch>=2.7.1 # why\nnumpy<2\n"
    setup = 'setup(python_requires=">=3.10")'
    return releases.write(root, {**package, "requirements.txt": requirements, "setup.py": setup})


def editable_install(root):
    record = json.dumps({"url": tree(root / "my tree").as_uri()})
    name = "lib/python3.12/site-packages/tensorrt_llm-1.0.0.dist-info/direct_url.json"
    return releases.write(root / "env", {name: record})


def package_folder(root):
    return tree(root) / "tensorrt_llm"


def run_folder(root, runtime=None):
    run = releases.write(root / "run", {"run.json": json.dumps({"runtime": runtime or {}})})
    if not runtime:
        save_api(releases.write(root / "site", FILES) / "tensorrt_llm", run)
    return run


@pytest.mark.parametrize(
    "make",
    [
        wheel,
        venv,
        interpreter,
        venv_over_system_packages,
        editable_install,
        tree,
        package_folder,
        run_folder,
    ],
)
def test_every_kind_of_side_gives_the_same_report(check, old, tmp_path, make):
    result = check(SOURCE, sides=(old, make(tmp_path)))
    assert result == check(SOURCE)
    assert result.breaking == [(2, "bindings.executor.Request(max_new_tokens=)")]
    assert result["pins"] == [{"name": "torch", "baseline": "<=2.5.1", "candidate": ">=2.7.1"}]


def test_installed(check, old, new, monkeypatch):
    monkeypatch.syspath_prepend(new)
    assert check(SOURCE, sides=(old, "installed")) == check(SOURCE)


def test_missing_requirements_are_not_reported_as_unchanged(check, old, tmp_path):
    bare = tree(tmp_path / "bare")
    (bare / "requirements.txt").unlink()
    assert check(SOURCE, sides=(old, bare))["pins"] is None


def test_modules_that_a_trees_build_makes_are_not_called_absent(tmp_path):
    api = load_api(releases.write(tree(tmp_path), {".gitignore": "tensorrt_llm/kernels/\n"}))
    assert api.find("tensorrt_llm.kernels.gemm.run").kind == "opaque"
    assert api.find("tensorrt_llm.other") is None


def test_format_1_of_the_saved_api_still_opens(tmp_path):
    stored = {
        "format.json": '{"format": 1}',
        "tensorrt_llm/__init__.py": "class A: ...",
        "tensorrt_llm/native.cpython-312-x86_64-linux-gnu.so": "",
        "tensorrt_llm.dist-info/METADATA": "Version: 1.2.1\nRequires-Dist: numpy<2\n",
    }
    releases.write_wheel(releases.write(tmp_path, {"run.json": "{}"}) / "api.zip", stored)
    api = load_api(tmp_path)
    assert (api.metadata.version, api.metadata.pins) == ("1.2.1", {"numpy": "<2"})
    assert [api.find(f"tensorrt_llm.{n}").kind for n in ("A", "native")] == ["class", "opaque"]


def test_the_saved_api_leaves_out_native_code(tmp_path):
    releases.write(
        tmp_path / "site", {"tensorrt_llm/native.so": "big", "tensorrt_llm/a.bin": "big"}
    )
    with zipfile.ZipFile(run_folder(tmp_path) / "api.zip") as saved:
        assert saved.read("tensorrt_llm/native.so") == b""
        assert "tensorrt_llm/a.bin" not in saved.namelist()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda api: api.write_bytes(api.read_bytes()[:900]), "api.zip: truncated"),
        (
            lambda api: releases.write_wheel(api, {"format.json": '{"format": 2}'}),
            "format 2 is newer",
        ),
        (lambda api: releases.write_wheel(api, {}), "api.zip: not a saved API"),
        (lambda api: api.with_name("run.json").write_text('{"run'), "run.json: truncated"),
        (Path.unlink, "saved no API"),
    ],
)
def test_a_damaged_run_folder_is_refused_by_name(check, old, tmp_path, damage, said):
    run = run_folder(tmp_path)
    damage(run / "api.zip")
    result = check(SOURCE, sides=(old, run))
    assert (result.status, said in result.err) == (2, True)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda root: run_folder(root, {"simulated": True}), "holds no real TensorRT-LLM API"),
        (lambda root: "sim:1.0", "holds no real TensorRT-LLM API"),
        (lambda root: root, "holds no tensorrt_llm package"),
        (lambda root: releases.write_wheel(root / "a.whl", {}), "holds no tensorrt_llm package"),
        (lambda root: "app.py", "not a zip archive"),
        (lambda root: "nowhere", "no such file or folder"),
    ],
)
def test_what_is_no_release_is_refused(check, old, tmp_path, make, said):
    result = check(SOURCE, sides=(old, make(tmp_path)))
    assert (result.status, said in result.err) == (2, True)
