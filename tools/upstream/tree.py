"""A source tree, and the dialect that stands for it."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from trtllm_gate.preflight import load_api
from trtllm_gate.simulator.dialects import DIALECTS
from trtllm_gate.util.errors import InputError


@dataclass(frozen=True)
class Tree:
    path: Path
    version: str

    @property
    def dialect(self) -> str:
        """Its own, or else the next newer one, or else the newest."""
        names = sorted(DIALECTS, key=lambda name: Version(DIALECTS[name].version))
        newer = (name for name in names if Version(DIALECTS[name].version) >= Version(self.version))
        return next(newer, names[-1])

    @property
    def has_own_dialect(self) -> bool:
        return Version(DIALECTS[self.dialect].version) == Version(self.version)


def open_tree(path: Path) -> Tree:
    if not all((path / folder).is_dir() for folder in ("tensorrt_llm", "cpp")):
        raise InputError(
            f"{path}: not a TensorRT-LLM source tree, which has tensorrt_llm/ and cpp/"
        )
    version = load_api(path).metadata.version or ""
    try:
        Version(version)
    except InvalidVersion:
        raise InputError(f"{path}: tensorrt_llm/version.py gives no version") from None
    return Tree(path.resolve(), version)
