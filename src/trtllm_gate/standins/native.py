"""What every stand-in for a compiled class has in common."""

import dis
import sys
import types
from typing import Any

from trtllm_gate.standins.errors import NoStandIn, entry_point


class _NativeType(type):
    def __getattr__(cls, name: str) -> Any:
        raise missing(cls, name, sys._getframe(1))


class Native(metaclass=_NativeType):
    """Its public methods are entry points, and a member that it lacks is "no stand-in".

    The release lists some classes' fields with `dir()`, so only special names may be added here.
    """

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("tensorrt_llm."):
            return  # what the release's own subclass raises is no failure of ours
        for name, member in list(vars(cls).items()):
            is_called = name in ("__init__", "__call__") or not name.startswith("_")
            if is_called and isinstance(member, types.FunctionType):
                setattr(cls, name, entry_point(member))

    def __getattr__(self, name: str) -> Any:
        raise missing(type(self), name, sys._getframe(1))


def missing(owner: type, name: str, caller: types.FrameType) -> Exception:
    """The error for a member that a stand-in lacks."""
    # The release keeps attributes of its own on some of these objects, and probes for them.
    if name.startswith(("_", "py_")) or not _is_plain_access(caller):
        return AttributeError(f"{owner.__name__!r} object has no attribute {name!r}")
    return NoStandIn(f"{owner.__name__}.{name}")


def _is_plain_access(frame: types.FrameType) -> bool:
    """Whether the frame is running `thing.name`, rather than `hasattr` or `getattr`."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("LOAD_ATTR", "LOAD_METHOD")
