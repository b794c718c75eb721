"""The Python source of a release, for a `source:` target: in a folder, or out of a wheel."""

import re
import sys
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from packaging.version import InvalidVersion, Version

from trtllm_gate.storage.cache import Entry, checksum
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import PACKAGE, SOURCE_SUFFIXES, Files, in_archive

FOLDER = "sources"

_METADATA = re.compile(rf"{PACKAGE}-[^/]*\.dist-info/METADATA")


def source_tree(origin: str, cache: Path) -> Path:
    """The folder that holds `tensorrt_llm/`. `origin` is an absolute path or a version."""
    path = Path(origin)
    if not path.is_absolute():
        return _unpacked(cache, {"target": f"source:{origin}"}, lambda: _from_index(origin))
    if path.suffix == ".whl":
        key = {"target": f"source:{path.name}", "sha256": checksum(path)}
        return _unpacked(cache, key, lambda: in_archive(path))
    return path


def version_in(tree: Path) -> Version:
    """Read from the source, which is not imported."""
    path = tree / PACKAGE / "version.py"
    try:
        text = path.read_text(errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}, so this is not TensorRT-LLM") from error
    found = re.search(r"""^__version__\s*=\s*["']([^"']+)""", text, re.MULTILINE)
    try:
        return Version(found[1] if found else "")
    except InvalidVersion:
        raise InputError(f"{path} gives no valid __version__") from None


def _from_index(version: str) -> Files:
    from trtllm_gate.util.package_index import PackageIndex  # loads the HTTP libraries

    print(f"trtllm-gate: fetching the Python files of {version}", file=sys.stderr)
    return PackageIndex().open_wheel(Version(version))


def _unpacked(cache: Path, key: dict[str, str], open_files: Callable[[], Files]) -> Path:
    entry = Entry(cache.absolute() / FOLDER, key | {"holds": "sources, stubs and metadata"})
    entry.ensure(lambda folder: _unpack(open_files(), folder, key["target"]))
    return entry.path


def _unpack(files: Files, folder: Path, target: str) -> None:
    if f"{PACKAGE}/__init__.py" not in files.names:
        raise InputError(f"{target} holds no {PACKAGE} package")
    for name in sorted(files.names):
        member = PurePosixPath(name)
        # A wheel can have other packages beside tensorrt_llm, such as triton_kernels.
        is_source = member.suffix in SOURCE_SUFFIXES and member.parts[0].isidentifier()
        if (is_source or _METADATA.fullmatch(name)) and ".." not in member.parts:
            (folder / member).parent.mkdir(parents=True, exist_ok=True)
            (folder / member).write_bytes(files.read(name))
