"""One side of a comparison, from the way that it is written on the command line."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.release import Api
from trtllm_gate.preflight.sources.environment import installed_package
from trtllm_gate.preflight.sources.local import load_api
from trtllm_gate.preflight.sources.metadata import Metadata, archived_metadata, parse_metadata
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import PACKAGE, UnreachableError


@dataclass(frozen=True)
class Side:
    """Without an `api`, `trouble` says why."""

    metadata: Metadata
    api: Api | None = None
    trouble: str | None = None


def open_side(target: str) -> Side:
    """A folder that is named like a version is taken as that folder."""
    if "://" in target:
        raise InputError("a side cannot be a URL; configure pip's index and give a version")
    if not Path(target).exists():
        if version := _version(target):
            return _from_index(version)
        target = _named_target(target)
    api = load_api(target)
    return Side(api.metadata, api)


def _named_target(target: str) -> str:
    if re.match(r"sim($|[:+])", target):
        raise InputError(f"{target}: the simulator holds no real TensorRT-LLM API")
    if target != "installed":
        return target
    package = installed_package()
    if package is None:
        raise InputError(f"installed: this interpreter has no {PACKAGE}")
    return str(package)


def _version(target: str) -> Version | None:
    try:
        return Version(target)
    except InvalidVersion:
        return None


def _from_index(version: Version) -> Side:
    from trtllm_gate.util.package_index import PackageIndex  # loads the HTTP libraries

    index = PackageIndex()
    try:
        files = index.open_wheel(version)
        metadata = archived_metadata(files)
    except UnreachableError as error:
        stub = index.stub(version).get("PKG-INFO")
        return Side(parse_metadata(stub) if stub else Metadata(str(version)), trouble=str(error))
    return Side(metadata, Api(Package(files), metadata))
