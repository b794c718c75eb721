"""What every stand-in for a compiled class has in common."""

import dis
import sys
import types
from typing import Any

from trtllm_gate.standins.errors import NoStandIn, entry_point


class Native:
    """Its public methods are entry points, and a member that it lacks is "no stand-in".

    The release lists some classes' fields with `dir()`, so only special names may be added here.
    """

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            is_called = name in ("__init__", "__call__") or not name.startswith("_")
            if is_called and isinstance(member, types.FunctionType):
                setattr(cls, name, entry_point(member))

    def __getattr__(self, name: str) -> Any:
        # The release keeps attributes of its own on some of these objects, and probes for them.
        if name.startswith(("_", "py_")) or not _is_plain_access(sys._getframe(1)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        raise NoStandIn(f"{type(self).__name__}.{name}")


def _is_plain_access(frame: types.FrameType) -> bool:
    """Whether the frame is running `thing.name`, rather than `hasattr` or `getattr`."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("LOAD_ATTR", "LOAD_METHOD")
