"""Telling a release that does not import from an environment that does not let it."""

import re

from trtllm_gate.records.signatures import MISSING_LIBRARY, THIRD_PARTY

_FRAME = re.compile(r'^  File "([^"<]+)", line \d+', re.MULTILINE)
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(\w+)")
_LIBRARY = re.compile(r"(lib[\w.+-]+): cannot open shared object file|version `(GLIBC[\w.]+)' not")
_NO_MODULE = re.compile(r"^ModuleNotFoundError: No module named '(\w+)", re.MULTILINE)
_NO_NAME = re.compile(
    r"^(?:ImportError: cannot import name '\w+' from|AttributeError: module) '(\w+)", re.MULTILINE
)
_TORCH_SYMBOL = re.compile(r"undefined symbol: _Z\w*?(?:3c10|2at|5torch)")

_RELEASE = ("tensorrt_llm", "trtllm_gate")
_OWN_LIBRARY = re.compile(r"lib(?:\w*tensorrt_llm|th_common|decoder_attention|pg_utils)")
_LIBRARY_REMEDIES = {
    "libpython": "Install Python's shared library (`apt-get install libpython3-dev`), or put the"
    " folder that has it on LD_LIBRARY_PATH",
    "libmpi": "Install Open MPI (`apt-get install libopenmpi-dev openmpi-bin`)",
    "libnvinfer": "Install the version of the `tensorrt` package that this release requires",
    "lib(cu|nv|nccl)": "Install the CUDA toolkit that this release was built for, with torch's"
    " build for the same CUDA, and put its libraries on LD_LIBRARY_PATH",
    "GLIBC": "Use a newer distribution, or NVIDIA's container",
    "": "Install the system package that has it, or put its folder on LD_LIBRARY_PATH",
}
_PIN = (
    "Install a version of it that suits this release. In an environment that trtllm-gate makes,"
    " pin it in a file that UV_CONSTRAINT names"
)


def outside_cause(log: str) -> tuple[str, str] | None:
    """A signature, and a sentence with the culprit and the remedy. None if it is the release."""
    start = log.find("Traceback (most recent call last)")
    if start < 0:
        return None
    tracebacks = log[start:]
    last = tracebacks.rpartition("Traceback (most recent call last)")[2]
    if library := _missing_library(tracebacks):
        remedy = next(text for name, text in _LIBRARY_REMEDIES.items() if re.match(name, library))
        return MISSING_LIBRARY, f"this machine lacks {library}. {remedy}"
    if _TORCH_SYMBOL.search(tracebacks):
        return THIRD_PARTY, f"torch is not the build that the release was compiled against. {_PIN}"
    if (missing := _NO_MODULE.search(last)) and missing[1] not in _RELEASE:
        return THIRD_PARTY, f"the package {missing[1]}, or a part of it, is missing. {_PIN}"
    if package := _failing_package(last):
        return THIRD_PARTY, f"the package {package} fails here. {_PIN}"
    return None


def _missing_library(tracebacks: str) -> str | None:
    if "cannot load MPI library" in tracebacks:
        return "libmpi.so"
    names = (found[1] or found[2] for found in _LIBRARY.finditer(tracebacks))
    return next((name for name in names if not _OWN_LIBRARY.match(name)), None)


def _failing_package(traceback: str) -> str | None:
    """The installed package that raised the error, or that lacks a name which was imported."""
    if (lacking := _NO_NAME.search(traceback)) and lacking[1] not in _RELEASE:
        return lacking[1]
    for path in reversed(_FRAME.findall(traceback)):
        if "/tensorrt_llm/" in path:
            return None
        if (installed := _INSTALLED.match(path)) and installed[1] not in _RELEASE:
            return installed[1]
    return None
