"""Who is to blame when a release does not import."""

import pytest

from trtllm_gate.watchdog.import_failure import outside_cause

SITE = "/env/lib/python3.12/site-packages"


def traceback(error, *files):
    frames = [f'  File "{path}", line 1, in <module>\n    code\n' for path in files]
    first = f'  File "{SITE}/tensorrt_llm/__init__.py", line 9, in <module>\n    code\n'
    return "".join(["Traceback (most recent call last):\n", first, *frames, error, "\n"])


def lacks(library):
    return f"ImportError: {library}: cannot open shared object file: No such file or directory"


@pytest.mark.parametrize(
    ("log", "signature", "words"),
    [
        (
            traceback("ImportError: needs NumPy 2.0", f"{SITE}/datasets/a.py", f"{SITE}/pyarrow/b"),
            "third-party-package",
            ["pyarrow", "UV_CONSTRAINT"],
        ),
        (
            traceback("ValueError: no", f"{SITE}/onnx/a.py", "/usr/lib/python3.12/enum.py"),
            "third-party-package",
            ["onnx"],
        ),
        (
            traceback("ModuleNotFoundError: No module named 'pkg_resources'"),
            "third-party-package",
            ["pkg_resources", "missing"],
        ),
        (
            traceback("ImportError: cannot import name 'cudart' from 'cuda' (unknown location)"),
            "third-party-package",
            ["cuda"],
        ),
        (
            traceback("ImportError: libth_common.so: undefined symbol: _ZN3c106detail5errorEv"),
            "third-party-package",
            ["torch is not the build"],
        ),
        (
            traceback(lacks("libpython3.10.so.1.0")),
            "missing-library",
            ["libpython3.10.so.1.0", "libpython3-dev"],
        ),
        (
            traceback(lacks("libcublasLt.so.13")) + traceback("ImportError: FATAL: Decoding"),
            "missing-library",
            ["libcublasLt.so.13", "CUDA toolkit"],
        ),
        (
            traceback("RuntimeError: cannot load MPI library", f"{SITE}/mpi4py/a.py"),
            "missing-library",
            ["Open MPI"],
        ),
    ],
)
def test_the_environment_is_named_with_a_remedy(log, signature, words):
    found, sentence = outside_cause(log)
    assert found == signature
    assert [word for word in words if word not in sentence] == []


@pytest.mark.parametrize(
    "log",
    [
        traceback("NameError: name 'x' is not defined", f"{SITE}/tensorrt_llm/models/a.py"),
        traceback("NameError: name 'x'", f"{SITE}/torch/a.py", f"{SITE}/tensorrt_llm/hook.py"),
        traceback("ModuleNotFoundError: No module named 'tensorrt_llm.bindings'"),
        traceback("ImportError: cannot import name 'LLM' from 'tensorrt_llm._torch'"),
        traceback(lacks("libtensorrt_llm.so")),
        f"warning: {lacks('libibverbs.so')}\n" + traceback("SyntaxError: invalid syntax"),
        "Segmentation fault",
    ],
)
def test_the_releases_own_failure_stays_its_own(log):
    assert outside_cause(log) is None
