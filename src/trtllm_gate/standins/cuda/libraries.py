"""NVIDIA's own Python packages: the CUDA runtime, NVML and NVTX."""

import enum
from types import SimpleNamespace

from trtllm_gate.standins.cuda.device import MEMORY_BYTES, always, no_range
from trtllm_gate.standins.stubs import module, provide


class cudaError_t(enum.IntEnum):
    cudaSuccess = 0


class NVMLError(Exception):
    pass


def install() -> None:
    provide("cuda.cudart", cudaError_t, cudaSetDevice=always((cudaError_t.cudaSuccess,)))
    provide("cuda.bindings", runtime=module("cuda.cudart"))
    provide("nvtx", annotate=no_range, mark=always(None))
    provide("nvtx", start_range=always(None), end_range=always(None))
    memory = SimpleNamespace(used=0, free=MEMORY_BYTES, total=MEMORY_BYTES)
    provide(
        "pynvml",
        NVMLError,
        __version__="12.0.0",
        nvmlInit=always(None),
        nvmlShutdown=always(None),
        nvmlSystemGetDriverVersion=always("580"),
        nvmlDeviceGetHandleByIndex=always(0),
        nvmlDeviceGetMemoryInfo=always(memory),
    )
