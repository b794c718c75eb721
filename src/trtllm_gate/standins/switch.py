"""Selects a release's own Python for a child process. Light: it does not import torch."""

import os
import sys
from pathlib import Path

TREE_VARIABLE = "TRTLLM_GATE_SOURCE_TREE"
BYTECODE_VARIABLE = "TRTLLM_GATE_SOURCE_BYTECODE"
DECLARATIONS_VARIABLE = "TRTLLM_GATE_SOURCE_DECLARATIONS"
SITE = Path(__file__).parent / "site"


def environment(tree: Path, declarations: Path, cache: Path) -> dict[str, str]:
    """The variables under which `import tensorrt_llm` and its commands are those of `tree`."""
    return {
        TREE_VARIABLE: str(tree.resolve()),
        DECLARATIONS_VARIABLE: str(declarations.resolve()),
        BYTECODE_VARIABLE: str(cache.resolve() / "bytecode"),
        "TRTLLM_GATE_SOURCE_PYTHON": sys.executable,
        # The stand-ins compute on the CPU. With no GPU in sight, none is used, locked or recorded.
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": _in_front(SITE, "PYTHONPATH"),
        "PATH": _in_front(SITE / "bin", "PATH"),
    }


def active_tree() -> Path | None:
    """The tree that this process's environment selects."""
    tree = os.environ.get(TREE_VARIABLE)
    return Path(tree) if tree else None


def _in_front(folder: Path, variable: str) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
