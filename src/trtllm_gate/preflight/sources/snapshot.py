"""The API of a run's runtime, saved in its run folder.

Format 1 of `api.zip` holds `format.json`, the package's `.py` and `.pyi` files, an empty file for
each extension module, and the `METADATA` of its dist-info. It stores the sources and not our
reading of them, so that a later, better reader opens it unchanged.
"""

import json
import zipfile
from pathlib import Path

from trtllm_gate.preflight.sources.metadata import installed_metadata_file
from trtllm_gate.records.run import FILE_NAME
from trtllm_gate.storage.folders import API_FILE
from trtllm_gate.util import release_files as files
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import PACKAGE, SOURCE_SUFFIXES, Files

FORMAT = 1
_HEADER = "format.json"


def save_api(package_dir: Path, run_dir: Path) -> None:
    """Save the API of the installed package in `package_dir`, without importing it."""
    if not (package_dir / "__init__.py").is_file():
        raise InputError(f"{package_dir}: not a Python package, so its API cannot be saved")
    package, partial = files.in_folder(package_dir), run_dir / f"{API_FILE}.partial"
    try:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_HEADER, json.dumps({"format": FORMAT}))
            for name in sorted(package.names):
                is_source = name.endswith(SOURCE_SUFFIXES)
                archive.writestr(name, package.read(name) if is_source else b"")
            if metadata := installed_metadata_file(package_dir):
                archive.writestr(f"{PACKAGE}.dist-info/METADATA", files.read_file(metadata))
        partial.replace(run_dir / API_FILE)
    finally:
        partial.unlink(missing_ok=True)


def open_saved_api(run_dir: Path) -> Files:
    path = run_dir / API_FILE
    if _is_simulated(run_dir / FILE_NAME):
        raise InputError(f"{run_dir}: a simulated run, which holds no real TensorRT-LLM API")
    if not path.is_file():
        raise InputError(f"{run_dir}: this run saved no API ({API_FILE} is missing)")
    saved = files.in_archive(path)
    version = _format(saved)
    if version is None:
        raise InputError(f"{path}: not a saved API ({_HEADER} is missing or damaged)")
    if version > FORMAT:
        raise InputError(f"{path}: format {version} is newer than {FORMAT}; upgrade trtllm-gate")
    return saved


def _format(saved: Files) -> int | None:
    try:
        return int(json.loads(saved.read(_HEADER))["format"])
    except (KeyError, TypeError, ValueError):
        return None


def _is_simulated(record: Path) -> bool:
    try:
        runtime = json.loads(record.read_bytes()).get("runtime") or {}
        return bool(runtime.get("simulated"))
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"{record}: truncated, or not a run record ({error})") from error
