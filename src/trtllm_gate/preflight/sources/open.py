"""One side of a comparison, from the way that it is written on the command line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from os.path import expanduser
from pathlib import Path

from packaging.version import VERSION_PATTERN, Version

from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.release import Api
from trtllm_gate.preflight.sources.environment import find_package, installed_package
from trtllm_gate.preflight.sources.metadata import Metadata, archived_metadata, folder_metadata
from trtllm_gate.preflight.sources.snapshot import open_saved_api
from trtllm_gate.records.run import FILE_NAME, INSTALLED, SOURCE_PREFIX, is_simulator
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import PACKAGE, Files, UnreachableError, in_archive, in_folder


@dataclass(frozen=True)
class OpenedRelease:
    """Without an `api`, `trouble` says why."""

    metadata: Metadata
    api: Api | None = None
    trouble: str | None = None


def open_side(target: str) -> OpenedRelease:
    """Any target that `check` takes. A folder that is named like a version is that folder."""
    if target in ("", SOURCE_PREFIX):
        raise InputError("a side is empty; give a version, a wheel or a folder")
    if "://" in target:
        raise InputError("a side cannot be a URL; configure pip's index and give a version")
    target = expanduser(target.removeprefix(SOURCE_PREFIX))  # noqa: PTH111 (Path's raises for ~x)
    if not Path(target).exists():
        if re.fullmatch(VERSION_PATTERN, target, re.VERBOSE | re.IGNORECASE):
            return _from_index(Version(target))
        target = _named_target(target)
    api = load_api(target)
    return OpenedRelease(api.metadata, api)


def _named_target(target: str) -> str:
    if is_simulator(target):
        raise InputError(f"{target}: the simulator holds no real TensorRT-LLM API")
    if target != INSTALLED:
        return target
    package = installed_package()
    if package is None:
        raise InputError(f"installed: this interpreter has no {PACKAGE}")
    return str(package)


def _from_index(version: Version) -> OpenedRelease:
    from trtllm_gate.util.package_index import PackageIndex  # loads the HTTP libraries

    index = PackageIndex()
    try:
        files = index.open_wheel(version)
        metadata = archived_metadata(files)
    except UnreachableError as error:
        stub = index.stub(version).get("PKG-INFO")
        return OpenedRelease(
            Metadata.parse(stub) if stub else Metadata(str(version)), trouble=str(error)
        )
    return OpenedRelease(metadata, Api(Package(files), metadata))


def load_api(location: str | PathLike[str]) -> Api:
    """The API in a wheel, an environment, a source tree or a run folder. Nothing is imported."""
    path = Path(location)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    path = path.parent if path.name == FILE_NAME else path
    if (path / FILE_NAME).is_file():
        return _from_archive(open_saved_api(path), path)
    if path.is_file() and not path.name.startswith("python"):
        return _from_archive(in_archive(path), path)
    package_dir = find_package(path)
    if package_dir is None:
        kinds = "a version, a wheel, an environment, a source tree or a run folder"
        raise InputError(f"{path}: holds no {PACKAGE} package; give {kinds}")
    files = in_folder(package_dir)
    native = partial(_native_modules, package_dir.parent / "cpp")
    return Api(Package(files, native), folder_metadata(package_dir, files), package_dir.parent)


def _from_archive(files: Files, path: Path) -> Api:
    if f"{PACKAGE}/__init__.py" not in files.names:
        raise InputError(f"{path}: holds no {PACKAGE} package")
    return Api(Package(files), archived_metadata(files))


def _native_modules(cpp_dir: Path) -> Mapping[str, Symbol]:
    from trtllm_gate.preflight.api.native.bindings import read_bindings  # loads the C++ grammar

    return read_bindings(cpp_dir)
