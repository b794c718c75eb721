"""Environments in the cache. Each is made once, and counts only when it is whole."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from filelock import FileLock
from packaging.requirements import Requirement

import trtllm_gate
from trtllm_gate.runner.environments.environment import Environment, InstallError, in_front
from trtllm_gate.storage.cache import MANIFEST, Entry, lease
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.util.jsonfile import write_json
from trtllm_gate.util.tomlfile import read_toml

FOLDER = "environments"
LIBPYTHON = "libpython"

# The other dependencies serve the command line alone, and could clash with a runtime's.
_HARNESS = ("filelock", "packaging", "psutil", "pyyaml", "tomli")


def ensure(cache: Path, key: dict[str, Any], make: Callable[[Path], None]) -> Path:
    """A virtual environment cannot be moved, so it is made in place and its manifest comes last."""
    folder = Entry(cache.absolute() / FOLDER, key).path
    try:
        lease(folder)
        with FileLock(folder.with_suffix(".lock")):
            if not ((folder / MANIFEST).is_file() and (folder / "bin" / "python").exists()):
                _replace(folder, key, make)
    except OSError as error:
        raise InstallError(f"cannot write to {folder}: {error.strerror}") from error
    return folder


def _replace(folder: Path, key: dict[str, Any], make: Callable[[Path], None]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        make(folder)
        write_json(folder / MANIFEST, {"format": 1, "key": key})
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def activated(folder: Path, scripts: Sequence[str] = (), own_runtime: bool = True) -> Environment:
    """`scripts` are the folders that follow the environment's own on PATH.

    With `own_runtime`, a tensorrt_llm on PYTHONPATH is left out, as it would be imported instead.
    """
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    kept = [entry for entry in inherited if not (own_runtime and _has_runtime(Path(entry)))]
    variables = {
        **in_front("PATH", folder / "bin", *scripts),
        **in_front("LD_LIBRARY_PATH", folder / LIBPYTHON),
        "PYTHONPATH": os.pathsep.join([str(_bridge(folder)), *kept]),
        # NVIDIA's images bring pytest plugins that reorder, split and rerun tests.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "xdist.plugin",
    }
    return Environment(str(folder / "bin" / "python"), variables)


def _has_runtime(entry: Path) -> bool:
    return PathFinder.find_spec("tensorrt_llm", [str(entry)]) is not None


def link_libpython(folder: Path, library: str) -> None:
    """The bindings load Python's shared library by name, and later releases by two names.

    A Python from uv or conda keeps it off the loader's path, and Debian's lacks the shorter name.
    Only these links go on the path: the library's own folder may hold an older libstdc++.
    """
    if library:
        (folder / LIBPYTHON).mkdir()
        short = Path(library).name.partition(".so")[0] + ".so"
        for name in (short, f"{short}.1.0"):
            (folder / LIBPYTHON / name).symlink_to(library)


def _bridge(folder: Path) -> Path:
    """A folder with only this very trtllm_gate in it, so that both sides run the same code."""
    package = Path(trtllm_gate.__file__).resolve().parent
    bridge = folder / f"gate-{hashlib.sha256(bytes(package)).hexdigest()[:12]}"
    bridge.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        (bridge / package.name).symlink_to(package)
    return bridge


def project_requirements() -> list[str]:
    return list(_project()["dependencies"])


def suite_requirements() -> list[str]:
    harness = [line for line in project_requirements() if Requirement(line).name in _HARNESS]
    return [*harness, *_project()["optional-dependencies"]["suite"]]


def _project() -> Any:
    return read_toml(suite_root() / "pyproject.toml")["project"]
