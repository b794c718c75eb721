"""Targets: the ways to name a runtime on the command line."""

import importlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from trtllm_gate.records.run import FILE_NAME, INSTALLED, SOURCE_PREFIX, is_simulator
from trtllm_gate.simulator import switch
from trtllm_gate.storage.trees import version_in
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.redact import redact

_CHOICES = "'installed', a version, a wheel, an environment, source:TREE, sim or a run folder"
# A runtime's MPI child keeps its slot for a moment after the shutdown, and a small machine has only
# two. The first name is Open MPI 4's, and the second Open MPI 5's.
_MPI_DEFAULTS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}

NOT_INSTALLED = (
    f"TensorRT-LLM is not installed for {sys.executable}. Work in NVIDIA's container, install it"
    ' with `pip install ".[gpu]"`, or let'
    " `trtllm-gate run VERSION` install it. With no GPU, run a release's own Python with"
    " `trtllm-gate run source:VERSION`, or the simulator with `pytest --runtime sim`."
)


def version_of(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:  # InvalidVersion, or too long a number
        return None


def parse_target(text: str) -> str | Path:
    """The canonical name of a runtime that can be run, or the folder of a saved run.

    The name of a wheel or an environment is the absolute path of the wheel or the interpreter.
    """
    if text == INSTALLED:
        return text
    if is_simulator(text):
        return switch.canonical(text)
    if "://" in text:
        raise InputError("a target cannot be a URL: configure pip's index and give a version")
    if text.startswith(SOURCE_PREFIX):
        return SOURCE_PREFIX + _source(text.removeprefix(SOURCE_PREFIX))
    if found := _on_disk(Path(text)) or version_of(text):
        return found if isinstance(found, Path) else str(found)
    raise InputError(f"{redact(text)!r} is not {_CHOICES} (one that holds {FILE_NAME})")


def parse_runtime(text: str) -> str:
    """As `parse_target`, for a command that has no use for a saved run."""
    if isinstance(target := parse_target(text), Path):
        raise InputError(f"{target} is a saved run: give it to `check`, which compares two")
    return target


def _source(text: str) -> str:
    """A tree's or a wheel's absolute path, or a version. A folder goes before a version."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for ~nobody)
    if path.suffix == ".whl":
        return _wheel(path)
    if text and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on too long a name)
        is_package = path.name == "tensorrt_llm" and _is_file(path / "version.py")
        tree = (path.parent if is_package else path).resolve()
        version_in(tree)  # refuses a folder that is not TensorRT-LLM
        return str(tree)
    if version := version_of(text):
        return str(version)
    raise InputError(f"source: takes a source tree, a wheel or a version, not {redact(text)!r}")


def _on_disk(path: Path) -> str | Path | None:
    if _is_file(path / FILE_NAME):
        return path
    if path.name == FILE_NAME and _is_file(path):
        return path.parent
    if path.suffix == ".whl":
        return _wheel(path)
    # Links are not followed: a venv's interpreter is one, and its target knows nothing of the venv.
    for python in (path / "bin" / "python3", path / "bin" / "python", path):
        if python.name.startswith("python") and _is_file(python):
            return str(python.absolute())
    return None


def _wheel(path: Path) -> str:
    if not _is_file(path):
        raise InputError(f"{path}: no such wheel")
    try:
        name = parse_wheel_filename(path.name)[0]
    except ValueError as error:
        raise InputError(f"{path}: a wheel must keep the name it was built with. {error}") from None
    if name != "tensorrt-llm":
        raise InputError(f"{path} is a wheel of {name}, not of tensorrt_llm")
    return str(path.absolute())


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on too long a name)


def missing_packages(requirements: Iterable[str]) -> list[str]:
    """Those of `requirements` that this interpreter does not meet."""
    return [line for line in requirements if not _is_met(line)]


def _is_met(line: str) -> bool:
    from packaging.requirements import Requirement  # slow to import, and only `source:` needs it

    requirement = Requirement(line)
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        version = importlib.metadata.version(requirement.name)
    except importlib.metadata.PackageNotFoundError:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_installed() -> bool:
    """Whether there is a package to import. A bare folder of that name does not count."""
    spec = importlib.util.find_spec("tensorrt_llm")
    return spec is not None and spec.origin is not None


def for_every_runtime() -> dict[str, str]:
    """The variables for all that we start. Newer releases would report their usage to NVIDIA."""
    defaults = {name: os.environ.get(name, value) for name, value in _MPI_DEFAULTS.items()}
    return defaults | {"TRTLLM_NO_USAGE_STATS": "1"}
