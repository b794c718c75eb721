"""What we have put in the cache. Anything else there is not ours to list or to remove."""

import json
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.records.run import FILE_NAME
from trtllm_gate.storage.cache import MANIFEST, Entry, if_idle, last_used, lease, lease_file
from trtllm_gate.storage.folders import MARKER, remove_reserved, writing_to

RUNS = "runs"
_UNFINISHED = "(unfinished)"

_KEEP_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Item:
    path: Path
    label: str
    used: float

    @property
    def kind(self) -> str:
        return self.path.parent.name.removesuffix("s")

    def in_use(self) -> bool:
        with if_idle(self.path) as idle:
            return not idle

    def size(self) -> int:
        total = 0
        for path in self.path.rglob("*"):
            with suppress(OSError):
                total += path.lstat().st_size
        return total

    def remove(self) -> bool:
        """Says whether it was idle, and so is gone."""
        with if_idle(self.path) as idle:
            if idle and self.path.parent.name == RUNS:
                remove_reserved(self.path)
                lease_file(self.path).unlink()  # nobody waits for it: no run reuses a name
            elif idle:
                (self.path / MANIFEST).unlink(missing_ok=True)  # half an entry is then no entry
                shutil.rmtree(self.path)
            return idle


def keyed(root: Path) -> Iterator[Item]:
    """Engines or environments, and what a killed build or install left of one."""
    for path in _folders(root):
        with suppress(OSError):
            leftover = path.suffix in ("", ".partial") and lease_file(path).exists()
            if label := _label(path) or (leftover and _UNFINISHED):
                yield Item(path, label, last_used(path))


def runs(cache: Path) -> Iterator[Item]:
    for path in _folders(cache / RUNS):
        with suppress(OSError):
            if (path / MARKER).is_file():
                label = "a run" if (path / FILE_NAME).exists() else "several runs"
                yield Item(path, label, last_used(path))


def _folders(root: Path) -> list[Path]:
    return sorted(path for path in root.glob("*") if path.is_dir() and not path.is_symlink())


def _label(path: Path) -> str:
    """An entry's name is a digest of its key, so a renamed copy is the user's own."""
    try:
        key = json.loads((path / MANIFEST).read_bytes())["key"]
        label = key.get("target") or f"{key['runtime']} on {key['gpu']}"
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return ""
    return str(label) if Entry(path.parent, key).path == path else ""


def new_run_folder(cache: Path) -> Path:
    """A name for a new folder, leased to this process. Those older than a week are removed."""
    for item in runs(cache):
        if time.time() - item.used > _KEEP_SECONDS:
            with suppress(OSError):
                item.remove()
    folder = cache.absolute() / RUNS / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    with writing_to(cache):
        lease(folder)
    return folder
