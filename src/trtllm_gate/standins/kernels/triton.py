"""Triton's kernels are written in the release's Python, but only a GPU can run them."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from trtllm_gate.standins.cuda.device import always
from trtllm_gate.standins.kernels import layers
from trtllm_gate.standins.stubs import provide, stub

_STAND_INS = {"silu_and_mul_kernel": layers.silu_and_mul_kernel}


class _Launcher:
    """A kernel is launched as `kernel[grid](...)`. Ours need no grid."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function

    def __getitem__(self, grid: object) -> Callable[..., None]:
        return self._function


def jit(function: Any = None, **options: object) -> Any:
    if function is None:
        return jit
    if function.__name__ in _STAND_INS:
        return _Launcher(_STAND_INS[function.__name__])
    return stub(f"the Triton kernel {function.__name__}")


def install() -> None:
    provide("triton", jit, __version__="3.5.0")
    target = SimpleNamespace(backend="cuda")
    provide("triton.runtime.driver.active", get_current_target=always(target))
