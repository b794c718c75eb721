"""Opening a release that is on this machine."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path

from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.release import Api
from trtllm_gate.preflight.sources.environment import find_package
from trtllm_gate.preflight.sources.metadata import archived_metadata, folder_metadata
from trtllm_gate.preflight.sources.snapshot import open_saved_api
from trtllm_gate.records.run import FILE_NAME
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import PACKAGE, Files, in_archive, in_folder


def load_api(location: str | PathLike[str]) -> Api:
    """The API in a wheel, an environment, a source tree or a run folder. Nothing is imported."""
    path = Path(location)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if (path / FILE_NAME).is_file():
        return _from_archive(open_saved_api(path), path)
    if path.is_file() and not path.name.startswith("python"):
        return _from_archive(in_archive(path), path)
    package_dir = find_package(path)
    if package_dir is None:
        raise InputError(
            f"{path}: holds no {PACKAGE} package; "
            "give a version, a wheel, an environment, a source tree or a run folder"
        )
    files = in_folder(package_dir)
    native = partial(_native_modules, package_dir.parent / "cpp")
    return Api(Package(files, native), folder_metadata(package_dir, files))


def _from_archive(files: Files, path: Path) -> Api:
    if f"{PACKAGE}/__init__.py" not in files.names:
        raise InputError(f"{path}: holds no {PACKAGE} package")
    return Api(Package(files), archived_metadata(files))


def _native_modules(cpp_dir: Path) -> Mapping[str, Symbol]:
    from trtllm_gate.preflight.api.native.bindings import read_bindings  # loads the C++ grammar

    return read_bindings(cpp_dir)
