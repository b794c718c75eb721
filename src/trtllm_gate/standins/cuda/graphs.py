"""CUDA graphs: a capture records operations on fixed tensors, and a replay repeats only those.

As on a GPU, no Python of the release runs in a replay. A value that was a Python number at capture,
or a tensor that the release has since swapped for another, stays as it was captured.
"""

import contextlib
import functools
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, ParamSpec, TypeVar

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from trtllm_gate.standins.errors import entry_point, refusal

POOL = (0, 1)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_state = threading.local()


class _Launch(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


class CUDAGraph:
    def __init__(self) -> None:
        self.launches: list[_Launch] = []

    @entry_point
    def replay(self) -> None:
        with torch.inference_mode():
            for function, args, kwargs, result in self.launches:
                try:
                    _overwrite(result, function(*args, **kwargs))
                except IndexError as error:
                    if not isinstance(function, torch._ops.OpOverload):
                        raise
                    # One of torch's own kernels got a bad index from the release.
                    message = f"CUDA error: device-side assert triggered ({error})"
                    raise refusal(RuntimeError(message)) from error

    def reset(self) -> None:
        self.launches = []

    def pool(self) -> tuple[int, int]:
        return POOL


def _overwrite(captured: Any, new: Any) -> None:
    if isinstance(captured, torch.Tensor):
        if captured is not new:
            captured.copy_(new)
    elif isinstance(captured, tuple | list):
        for pair in zip(captured, new, strict=True):
            _overwrite(*pair)


class _Recorder(TorchDispatchMode):
    def __init__(self, launches: list[_Launch]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.launches = launches

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not _only_arranges_memory(func, args, result):
            self.launches.append(_Launch(func, args, kwargs or {}, result))
        return result


def _only_arranges_memory(func: Any, args: tuple[Any, ...], result: Any) -> bool:
    """Allocations and views launch nothing."""
    if "empty" in func.__name__ or torch.Tag.inplace_view in func.tags:
        return True
    if not func.is_view:
        return False
    # Some, such as reshape, return a view or a copy as the input allows.
    first = result if isinstance(result, torch.Tensor) else result[0]
    return first.untyped_storage() is args[0].untyped_storage()


@contextlib.contextmanager
def graph(
    cuda_graph: CUDAGraph, pool: object = None, stream: object = None, capture_error_mode: str = ""
) -> Iterator[None]:
    if is_current_stream_capturing():
        raise refusal(RuntimeError("CUDA error: operation not permitted when stream is capturing"))
    _state.launches = cuda_graph.launches
    try:
        with _Recorder(cuda_graph.launches):
            yield
    finally:
        _state.launches = None


def is_current_stream_capturing() -> bool:
    return getattr(_state, "launches", None) is not None


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Marks a stand-in for a GPU kernel, which a graph records as one launch.

    It then reads its tensors afresh in each replay, whatever Python it uses to do so.
    """
    guarded = entry_point(function)

    @functools.wraps(function)
    def launch(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        launches = getattr(_state, "launches", None)
        if launches is None:
            return guarded(*args, **kwargs)
        _state.launches = None
        try:
            with _disable_current_modes():
                result = guarded(*args, **kwargs)
        finally:
            _state.launches = launches
        launches.append(_Launch(guarded, args, kwargs, result))
        return result

    return launch


def launch_hostfunc(
    stream: int, free_user_data: bool, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> int | None:
    """Run some of the release's Python in stream order. A capture only records it."""

    def run() -> None:
        # The exception of a host function reaches nobody.
        try:
            function(*args, **kwargs)
        except Exception:
            traceback.print_exc()

    if not is_current_stream_capturing():
        run()
        return None
    _state.launches.append(_Launch(run, (), {}, None))
    return id(run)
