"""The release that is being stood in for."""

import functools
import os
from pathlib import Path

from trtllm_gate.standins.declarations import Declarations
from trtllm_gate.standins.switch import DECLARATIONS_VARIABLE, active_tree


@functools.cache
def declarations() -> Declarations:
    path = os.environ.get(DECLARATIONS_VARIABLE)
    return Declarations(Path(path) if path else None)


def has_file(path: str) -> bool:
    """Whether the package has that file. With no tree, it is taken to."""
    tree = active_tree()
    return tree is None or (tree / "tensorrt_llm" / path).exists()
