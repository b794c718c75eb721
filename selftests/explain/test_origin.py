import json
import shutil

import pytest

from trtllm_gate.cli import main

PYTHON = '''\
def split(heads, ranks):
    """Says that heads cannot be shared among ranks."""
    if heads % ranks:
        raise ValueError(f"{heads} heads cannot be shared "
                         f"among {ranks} ranks")
    assert ranks > 0
    logger.error("The pool of %d is empty" % ranks)
    return TABLE[heads]
'''
NATIVE = """\
void start(int size) {
    // A check; its text is "pool size".
    TLLM_CHECK_WITH_INFO(size > 0,
        "pool size %d is below "
        "the least of %lu", size, least);
    TLLM_CHECK(mBlocks.empty());
    throw std::runtime_error("task " + std::to_string(id) + " was never stored");
    TLLM_CUDA_CHECK(::cudaFreeHost(ptr));
}
"""
FRAME = (
    'Traceback (most recent call last):\n  File "/lib/tensorrt_llm/heads.py", line 99, in split\n'
)
FAILED = "[TensorRT-LLM][ERROR] Assertion failed:"
HEADS, POOL = "tensorrt_llm/heads.py", "cpp/tensorrt_llm/pool.cpp"


@pytest.fixture
def tree(tmp_path):
    files = {
        "tensorrt_llm/__init__.py": "",
        "tensorrt_llm/version.py": '__version__ = "1.0.0"',
        HEADS: PYTHON,
        POOL: NATIVE,
    }
    for name, text in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(text)
    return tmp_path / "tree"


@pytest.fixture
def explain(tmp_path, capsys):
    def run(log, release, *flags):
        (tmp_path / "log").write_text(log)
        main(["explain", str(tmp_path / "log"), "--release", str(release), *flags])
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("log", "places"),
    [
        ("ValueError: 7 heads cannot be shared among 2 ranks", [(HEADS, 4, True)]),
        ("[E] Error in event loop: 7 heads cannot be shared among 2 ranks", [(HEADS, 4, True)]),
        ("[TRT-LLM] [E] The pool of 3 is empty", [(HEADS, 7, True)]),
        (f"{FRAME}    assert ranks > 0\nAssertionError", [(HEADS, 6, True)]),
        (f"{FRAME}    return TABLE[heads]\nKeyError: 7", [(HEADS, 8, False)]),
        (f"{FAILED} pool size 0 is below the least of 1 (/src/pool.cpp:70)", [(POOL, 3, True)]),
        (f"RuntimeError: {FAILED} mBlocks.empty() (/src/moved.cpp:1)", [(POOL, 6, True)]),
        ("  what():  task 12 was never stored", [(POOL, 7, True)]),
        ("[E] CUDA runtime error in ::cudaFreeHost(ptr): bad (/a/pool.cpp:1)", [(POOL, 8, True)]),
        ("ValueError: the heads cannot be found", []),
    ],
)
def test_the_place_that_raises_a_text(explain, tree, log, places):
    found = json.loads(explain(log, tree, "--json"))["first_error"]["source"]
    assert [(place["file"], place["line"], place["raises"]) for place in found] == places


def test_a_wheel_has_only_python(explain, tree):
    wheel = shutil.make_archive(tree / "wheel", "zip", tree, "tensorrt_llm")
    shown = explain("[E] The pool of 3 is empty", wheel)
    assert f'Source: {HEADS}:7\n          logger.error("The pool of %d is empty" % ranks)' in shown
    assert "Give a source tree" in explain("what(): task 12 was never stored", wheel)


@pytest.mark.parametrize("named", ["env", "env/bin/python"])
def test_an_editable_install_has_its_trees_cpp(explain, tree, tmp_path, named):
    record = "env/lib/python3.12/site-packages/tensorrt_llm-1.0.0.dist-info/direct_url.json"
    for name, text in {record: json.dumps({"url": tree.as_uri()}), "env/bin/python": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert f"Source: {POOL}:7" in explain("what(): task 12 was never stored", tmp_path / named)


def test_it_says_when_the_log_is_of_another_release(explain, tree):
    log = "TensorRT-LLM version: 0.16.0\n[E] The pool of 3 is empty"
    assert "The log is of 0.16.0, but the source is of 1.0.0" in explain(log, tree)


def test_a_release_that_does_not_exist(tmp_path, capsys):
    assert main(["explain", __file__, "--release", str(tmp_path / "missing")]) == 2
    assert "no such file or folder" in capsys.readouterr().err
