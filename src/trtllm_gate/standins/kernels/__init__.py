"""The GPU kernels that the PyTorch backend launches, in plain torch."""

from types import SimpleNamespace

from trtllm_gate.standins.cuda.device import always
from trtllm_gate.standins.stubs import provide


def install() -> None:
    provide("flashinfer", __version__="0.6.0")
    provide("triton", __version__="3.5.0")
    target = SimpleNamespace(backend="cuda")
    provide("triton.runtime.driver.active", get_current_target=always(target))
