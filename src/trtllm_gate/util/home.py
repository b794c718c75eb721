"""A home folder for a user who has none, as under `docker run --user`."""

import getpass
import os
import tempfile
from pathlib import Path

from trtllm_gate.util.errors import InputError


def home() -> Path:
    try:
        return Path.home()
    except RuntimeError:
        return _temporary_home()


def _temporary_home() -> Path:
    """Programs are run from the cache in it, so it must belong to nobody else."""
    folder = Path(tempfile.gettempdir(), f"trtllm-gate-home-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise InputError(f"HOME is not set, and {folder} belongs to another user; set HOME")
    return folder


def supply_home_and_user() -> None:
    """Libraries that we and our children use, such as torch, raise without them."""
    if "HOME" not in os.environ:
        os.environ["HOME"] = str(home())
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["USER"] = f"uid{os.getuid()}"
