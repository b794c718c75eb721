"""Output folders. Ours carry a marker, so that a user's own files are never replaced."""

import fcntl
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trtllm_gate.records.run import FILE_NAME
from trtllm_gate.util.errors import InputError

MARKER = ".trtllm-gate"
RUN_FILES = (FILE_NAME, "logs", "work")
API_FILE = "api.zip"


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """An OSError in the block becomes an InputError that names `folder`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other commands out of `folder`, since each could take the other's record for its own."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        marker = (folder / MARKER).open("a")
    with marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another trtllm-gate is writing to {folder}; choose another --out"
            ) from None
        yield


def reserve_files(folder: Path, names: Sequence[str]) -> None:
    """Make room for `names` in `folder`, removing only what an earlier call reserved there."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        marker, ours = folder / MARKER, _reserved(folder)
        present = [folder / n for n in names if (folder / n).exists() or (folder / n).is_symlink()]
        if foreign := [path for path in present if path.name not in ours]:
            raise InputError(f"{foreign[0]} was not made by trtllm-gate; choose another folder")
        for path in present:
            _remove(path)
        marker.write_text("".join(f"{name}\n" for name in sorted({*ours, *names})))


def remove_reserved(folder: Path) -> None:
    """Remove what was reserved in `folder` and in those within it, and it too if that was all."""
    ours = _reserved(folder)
    for path in folder.iterdir():
        if path.name in ours:
            _remove(path)
        elif not path.is_symlink() and (path / MARKER).is_file():
            remove_reserved(path)
    (folder / MARKER).unlink()
    if not any(folder.iterdir()):
        folder.rmdir()


def _reserved(folder: Path) -> set[str]:
    marker = folder / MARKER
    return set(marker.read_text(errors="replace").splitlines()) if marker.exists() else set()


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
