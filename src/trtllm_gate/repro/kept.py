"""The models that calls name. Each is archived while it exists, and stored if its test fails."""

import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from trtllm_gate.util.errors import InputError

MOST_BYTES = 64 << 20
_MARKS = ("config.json", "adapter_config.json", "tokenizer.json")
_KEPT_SUFFIXES = (".json", ".safetensors", ".bin", ".npy", ".txt", ".model", ".jinja")


def paths_in(data: object) -> Iterator[str]:
    """The strings in an entry of the call log that look like absolute paths."""
    if isinstance(data, str):
        yield from [data] if re.fullmatch(r"/(?!v1/).{1,200}/.{1,200}", data) else []
    elif isinstance(data, dict) and "array" not in data:
        yield from paths_in(list(data.values()))
    elif isinstance(data, list):
        yield from (path for value in data if type(value) is not int for path in paths_in(value))


def archive(folder: Path, store: Path) -> Path | None:
    """Zip the model in `folder` into `store`. None for an engine, a large model or no model."""
    if not any(os.path.isfile(folder / name) for name in _MARKS):  # noqa: PTH113 (never raises)
        return None
    files = sorted(path for path in folder.iterdir() if path.is_file())
    wanted = [(path, path.stat()) for path in files if path.suffix in _KEPT_SUFFIXES]
    is_engine = any(path.suffix == ".engine" for path in files)
    if is_engine or not 0 < sum(status.st_size for _, status in wanted) <= MOST_BYTES:
        return None
    return _archive(tuple((path, status.st_mtime_ns) for path, status in wanted), store)


@cache
def _archive(files: tuple[tuple[Path, int], ...], store: Path) -> Path:
    """Named by its contents, so that a run stores one copy however many workers made it."""
    contents = {path.name: path.read_bytes() for path, _ in files}
    digest = hashlib.sha256(b"".join(name.encode() + data for name, data in contents.items()))
    path = store / f"model-{digest.hexdigest()[:8]}.zip"
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in contents.items():
            zipped.writestr(name, data)
    return path


def store_archives(calls: str, logs: Path) -> None:
    """Copy the archives that this call log names to a run's logs. Another machine's are missed."""
    entries = (json.loads(line) for line in calls.split("\n") if '"kept"' in line)
    for path in {Path(it) for entry in entries for it in entry.get("kept", {}).values()}:
        if not (logs / path.name).exists():
            with suppress(FileNotFoundError):
                shutil.copyfile(path, logs / path.name)


def contents(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as zipped:
            if sum(it.file_size for it in zipped.infolist()) > MOST_BYTES:
                raise InputError(f"{path}: larger than any model that a run stores")
            return {Path(name).name: zipped.read(name) for name in zipped.namelist()}
    except zipfile.BadZipFile as error:
        raise InputError(f"{path}: damaged ({error})") from None
