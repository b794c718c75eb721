"""Selects a release's own Python for a child process. Light: it does not import torch."""

import os
import sys
from pathlib import Path

from packaging.version import Version

TREE_VARIABLE = "TRTLLM_GATE_SOURCE_TREE"
BYTECODE_VARIABLE = "TRTLLM_GATE_SOURCE_BYTECODE"
SITE = Path(__file__).parent / "site"

_EVERY_RELEASE = ["numpy<2", "pillow", "psutil", "pydantic>=2.9.1", "pyyaml", "pyzmq", "strenum"]
_PYTORCH_BACKEND = ["aiohttp", "openai", "ordered-set", "pydantic-settings", "uvicorn"]
_RELEASE_1_0 = ["transformers==4.53.1", "fastapi==0.115.4", "xgrammar==0.1.21"]
_RELEASE_1_3 = [
    "transformers==4.57.1",
    "fastapi>=0.120.1,<=0.121.3",
    "xgrammar==0.1.25",
    "openai-harmony==0.0.4",
    "prometheus-client",
]


def environment(tree: Path, cache: Path) -> dict[str, str]:
    """The variables under which `import tensorrt_llm` and its commands are those of `tree`."""
    return {
        TREE_VARIABLE: str(tree.resolve()),
        BYTECODE_VARIABLE: str(cache.resolve() / "bytecode"),
        "TRTLLM_GATE_SOURCE_PYTHON": sys.executable,
        # The stand-ins compute on the CPU. With no GPU in sight, none is used, locked or recorded.
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": _in_front(SITE, "PYTHONPATH"),
        "PATH": _in_front(SITE / "bin", "PATH"),
    }


def requirements(version: str) -> list[str]:
    """What that release's Python needs here, beside torch."""
    release = Version(version).release
    if release < (0, 17):
        return [*_EVERY_RELEASE, "transformers==4.45.1"]
    own = _RELEASE_1_0 if release < (1, 1) else _RELEASE_1_3
    return [*_EVERY_RELEASE, *_PYTORCH_BACKEND, *own]


def active_tree() -> Path | None:
    """The tree that this process's environment selects."""
    tree = os.environ.get(TREE_VARIABLE)
    return Path(tree) if tree else None


def _in_front(folder: Path, variable: str) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
