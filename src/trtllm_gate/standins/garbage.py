"""Keeps the garbage collector away from what an import makes."""

import atexit
import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def lasting_objects() -> Iterator[None]:
    """Importing makes millions of objects that last. Searching them for garbage takes seconds."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # or compiled packages report their objects as leaked
        if was_enabled:
            gc.enable()
