"""Output folders. Ours carry a marker that lists what we wrote, and nothing else is ever removed.

Results that are about to be replaced are moved to a subfolder, `earlier-N`. They are removed only
when their replacement exists.
"""

import fcntl
import itertools
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from trtllm_gate.records import perf
from trtllm_gate.records.run import FILE_NAME, REAL, load_run
from trtllm_gate.util.errors import InputError

MARKER = ".trtllm-gate"
LOGS = "logs"
RUN_FILES = (FILE_NAME, LOGS, "work")
API_FILE = "api.zip"
EXTRA_FILES = (API_FILE, *perf.FILES)
"""What only some runs write."""

_EARLIER = "earlier-"
# A user may keep notes in these folders too, so ours are told by the form of their names.
_SHARED = {LOGS: f"*-{8 * '[0-9a-f]'}.*", perf.SESSIONS_DIR: f"*/{MARKER}"}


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


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    """Raise an InputError if a file of the user's has one of these names."""
    with writing_to(folder):
        for path in (folder / name for name in sorted(set(names) - _listed(folder))):
            if path.exists() or path.is_symlink():
                raise InputError(f"{path} was not made by trtllm-gate; choose another folder")


def reserve_files(folder: Path, names: Sequence[str]) -> None:
    """Mark `names` as ours. Call it just before they are written."""
    refuse_foreign(folder, names)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        _list(folder, {*_listed(folder), *names})


class Earlier:
    """What an earlier command wrote to `folder` under `names`. Making one moves that aside."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folder, self._names = folder, names
        self.place: Path | None = None
        """Where it is now, if there was anything."""
        with writing_to(folder):
            if any(_ours(folder, names)):
                places = (folder / f"{_EARLIER}{number}" for number in itertools.count(1))
                self.place = next(place for place in places if not place.exists())
                _move(folder, self.place, names)
            if (folder / MARKER).exists():
                _unlist(folder, names)

    def put_back(self) -> None:
        """For a command that came to nothing. What it wrote under these names is removed."""
        if self.place:
            with writing_to(self._folder):
                _remove(self._folder, self._names)
                _move(self.place, self._folder, self._names)
                remove_reserved(self.place)
            self.place = None

    def remove(self) -> None:
        """The replacement exists. What interrupted commands had moved aside goes too."""
        for marker in list(self._folder.glob(f"{_EARLIER}[0-9]*/{MARKER}")):
            with writing_to(self._folder):
                remove_reserved(marker.parent)
        self.place = None


def copy_reserved(source: Path, target: Path) -> None:
    """Copy what we wrote in `source`, with the record last."""
    names = sorted(_listed(source), key=FILE_NAME.__eq__)
    reserve_files(target, names)
    for path in _ours(source, names):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy2)(path, copy)


def remove_reserved(folder: Path) -> None:
    """Remove what is ours in `folder` and in those within it, and it too if that was all."""
    _remove(folder, list(_listed(folder)))
    for path in folder.iterdir():
        if not path.is_symlink() and (path / MARKER).is_file():
            remove_reserved(path)
    (folder / MARKER).unlink()
    with suppress(OSError):
        folder.rmdir()


def _listed(folder: Path) -> set[str]:
    """Version 0.1.0 listed the extra files in every run, so those are looked at more closely."""
    marker = folder / MARKER
    names = set(marker.read_text(errors="replace").splitlines()) if marker.exists() else set()
    if not any((folder / perf.SESSIONS_DIR).glob(_SHARED[perf.SESSIONS_DIR])):
        names -= set(perf.FILES)
    if API_FILE in names and (folder / API_FILE).exists():
        with suppress(InputError):
            if load_run(folder).kind != REAL:
                names.remove(API_FILE)
    return names


def _list(folder: Path, names: set[str]) -> None:
    (folder / MARKER).write_text("".join(f"{name}\n" for name in sorted(names)))


def _unlist(folder: Path, names: Sequence[str]) -> None:
    """A user's file may take such a name next. A folder that holds their notes stays in use."""
    gone = {name for name in names if name not in _SHARED or not (folder / name).exists()}
    _list(folder, _listed(folder) - gone)


def _ours(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    listed = _listed(folder)
    for path in (folder / name for name in names if name in listed):
        if path.name in _SHARED and path.is_dir():
            found = path.glob(_SHARED[path.name])
            yield from (each.parent if each.name == MARKER else each for each in found)
        elif path.exists() or path.is_symlink():
            yield path


def _move(source: Path, target: Path, names: Sequence[str]) -> None:
    paths, listed = list(_ours(source, names)), _listed(source).intersection(names)
    target.mkdir(exist_ok=True)
    _list(target, _listed(target) | listed)
    for path in paths:
        moved = target / path.relative_to(source)
        moved.parent.mkdir(exist_ok=True)
        path.rename(moved)
    _remove_empty(source, listed)


def _remove(folder: Path, names: Sequence[str]) -> None:
    listed = _listed(folder).intersection(names)
    for path in list(_ours(folder, names)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    _remove_empty(folder, listed)


def _remove_empty(folder: Path, names: set[str]) -> None:
    for name in _SHARED.keys() & names:
        with suppress(OSError):
            (folder / name).rmdir()
