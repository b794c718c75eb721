"""A release's version, and its pins on the packages that users share with it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from trtllm_gate.util.release_files import PACKAGE, Files, read_file
from trtllm_gate.util.text import decoded

PINNED = ("python", "torch", "tensorrt", "transformers", "numpy")
_SERVER = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}


@dataclass(frozen=True)
class Metadata:
    """`pins` is None where the release does not come with its requirements."""

    version: str | None = None
    pins: dict[str, str] | None = field(default=None, hash=False)

    @staticmethod
    def parse(data: bytes) -> "Metadata":
        """Read a `METADATA` or `PKG-INFO` file."""
        headers = BytesHeaderParser().parsebytes(data)
        requirements = map(str, headers.get_all("Requires-Dist", []))
        return Metadata(headers["Version"], _pins(requirements, headers["Requires-Python"]))


def archived_metadata(files: Files) -> Metadata:
    for name in sorted(files.names):
        if re.fullmatch(rf"{PACKAGE}[^/]*\.dist-info/METADATA", name):
            return Metadata.parse(files.read(name))
    return Metadata(_declared_version(files))


def folder_metadata(package_dir: Path, files: Files) -> Metadata:
    """From the dist-info beside an installed package, or from the source tree around it."""
    if path := installed_metadata_file(package_dir):
        return Metadata.parse(read_file(path))
    requirements, setup = package_dir.parent / "requirements.txt", package_dir.parent / "setup.py"
    if not requirements.is_file():
        return Metadata(_declared_version(files))
    lines = decoded(read_file(requirements), "replace").splitlines()
    python = _assigned("python_requires", read_file(setup)) if setup.is_file() else None
    return Metadata(_declared_version(files), _pins((x.split("#")[0] for x in lines), python))


def installed_metadata_file(package_dir: Path) -> Path | None:
    return min(package_dir.parent.glob(f"{PACKAGE}-*.dist-info/METADATA"), default=None)


def _declared_version(files: Files) -> str | None:
    name = f"{PACKAGE}/version.py"
    return _assigned("__version__", files.read(name)) if name in files.names else None


def _assigned(name: str, source: bytes) -> str | None:
    match = re.search(rf"""\b{name}\s*=\s*["']([^"']+)""", source.decode(errors="replace"))
    return match[1] if match else None


def _pins(lines: Iterable[str], python: str | None) -> dict[str, str]:
    pins = {}
    for line in lines:
        try:
            requirement = Requirement(line.strip())
        except InvalidRequirement:
            continue  # a blank line or one of pip's options
        name, marker = canonicalize_name(requirement.name), requirement.marker
        if name in PINNED and (marker is None or marker.evaluate({**_SERVER, "extra": ""})):
            pins[str(name)] = str(requirement.specifier) or "any"
    with suppress(InvalidSpecifier):
        python = python and str(SpecifierSet(python))
    return {**pins, "python": python} if python else pins
