"""Tells a gap or a mistake of ours from a failure of the release.

Both are written to file descriptor 2 as well as raised, because the release may swallow the
exception, or raise it in another process.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Error = TypeVar("_Error", bound=BaseException)

_REFUSAL, _LOGGED = "_trtllm_gate_refusal", "_trtllm_gate_logged"


class NoStandIn(Exception):
    """The release used a native name, or a case of one, that nothing here stands in for."""

    def __init__(self, name: str) -> None:
        super().__init__(f"no stand-in for {name}")
        self.name = name
        _log(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name,)


def refusal(error: _Error) -> _Error:
    """Mark `error` as one that the native code raises too: `raise refusal(TypeError(...))`."""
    setattr(error, _REFUSAL, True)
    return error


def is_refusal(error: BaseException) -> bool:
    return hasattr(error, _REFUSAL)


def check(condition: object, message: str) -> None:
    """Fail as one of the C++ runtime's assertions does."""
    if not condition:
        raise refusal(RuntimeError(f"[TensorRT-LLM][ERROR] Assertion failed: {message}"))


def log(level: str, message: str) -> None:
    """Log as the C++ runtime does: past `sys.stderr`, to the file descriptor."""
    os.write(2, f"[TensorRT-LLM][{level}] {message}\n".encode())


def entry_point(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For what the release calls: any exception but a refusal is logged as our own failure."""

    @functools.wraps(function)
    def guarded(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        try:
            return function(*args, **kwargs)
        except NoStandIn:
            raise
        except Exception as error:
            if not is_refusal(error) and not hasattr(error, _LOGGED):
                setattr(error, _LOGGED, True)
                _log(f"stand-in failed: {function.__qualname__}: {type(error).__name__}: {error}")
            raise

    return guarded


def _log(line: str) -> None:
    os.write(2, f"\n{line}\n".encode(errors="replace"))
