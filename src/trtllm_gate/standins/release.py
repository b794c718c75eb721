"""Which release is being stood in for. The native half's names and rules depend on it."""

import functools
import re
from pathlib import Path

from packaging.version import Version

from trtllm_gate.standins.switch import active_tree

# The releases whose bindings the stand-ins were checked against.
KNOWN = ("0.15.0", "0.16.0.dev2024121000", "1.0.0", "1.3.0rc3")

# Where a release's Python names the fields of its bindings.
_CALLERS = (
    "sampling_params.py",
    "llmapi/llm_args.py",
    "_torch/pyexecutor/llm_request.py",
    "_torch/pyexecutor/resource_manager.py",
)


@functools.cache
def version() -> Version:
    """The active tree's version, read without importing it. With no tree, the newest known."""
    tree = active_tree()
    if tree is None:
        return Version(KNOWN[-1])
    path = tree / "tensorrt_llm" / "version.py"
    found = re.search(r"""^__version__\s*=\s*["']([^"']+)""", path.read_text(), re.MULTILINE)
    if found is None:
        raise ImportError(f"{path} does not set __version__")
    return Version(found[1])


def at_least(release: str) -> bool:
    """A pre-release counts as the release that it leads to."""
    return _reaches(version(), release)


@functools.cache
def _reaches(actual: Version, release: str) -> bool:
    return Version(actual.base_version) >= Version(release)


def is_known() -> bool:
    return str(version()) in KNOWN


def mentions(name: str) -> bool:
    """Whether the release's Python names that field: a guess, for a release that is not known."""
    return name in _words_of_callers()


@functools.cache
def _words_of_callers() -> frozenset[str]:
    paths = [Path(active_tree() or "", "tensorrt_llm", caller) for caller in _CALLERS]
    text = "\n".join(path.read_text(errors="replace") for path in paths if path.is_file())
    return frozenset(re.findall(r"\w+", text))


def has_file(path: str) -> bool:
    """Whether the package has that file. With no tree, it is taken to."""
    tree = active_tree()
    return tree is None or (tree / "tensorrt_llm" / path).exists()
