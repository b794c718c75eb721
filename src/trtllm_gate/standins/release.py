"""Which release is being stood in for. The native half's names and rules depend on it."""

import functools
import re

from packaging.version import Version

from trtllm_gate.standins.switch import active_tree

NEWEST_KNOWN = "1.3.0rc3"


@functools.cache
def version() -> Version:
    """The active tree's version, read without importing it. With no tree, the newest known."""
    tree = active_tree()
    if tree is None:
        return Version(NEWEST_KNOWN)
    path = tree / "tensorrt_llm" / "version.py"
    found = re.search(r"""^__version__\s*=\s*["']([^"']+)""", path.read_text(), re.MULTILINE)
    if found is None:
        raise ImportError(f"{path} does not set __version__")
    return Version(found[1])


@functools.cache
def at_least(release: str) -> bool:
    """A pre-release counts as the release that it leads to."""
    return Version(version().base_version) >= Version(release)


def has_file(path: str) -> bool:
    """Whether the package has that file. With no tree, it is taken to."""
    tree = active_tree()
    return tree is None or (tree / "tensorrt_llm" / path).exists()
