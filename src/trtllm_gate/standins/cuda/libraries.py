"""NVIDIA's own Python packages: the CUDA runtime, NVML and NVTX."""

import ctypes
import enum
from types import SimpleNamespace

from trtllm_gate.standins.cuda.device import MEMORY_BYTES, always, no_range
from trtllm_gate.standins.stubs import module, provide


class cudaError_t(enum.IntEnum):
    cudaSuccess = 0


class NVMLError(Exception):
    pass


class _ConfidentialComputing(ctypes.Structure):
    _fields_ = (("ccFeature", ctypes.c_uint), ("multiGpuMode", ctypes.c_uint))


def install() -> None:
    success = cudaError_t.cudaSuccess
    provide("cuda.cudart", cudaError_t, cudaSetDevice=always((success,)))
    # A session allocates scratch memory for its contexts, and ours read none.
    provide("cuda.cudart", cudaMalloc=always((success, 1)), cudaFree=always((success,)))
    provide("cuda.bindings", runtime=module("cuda.cudart"))
    provide("nvtx", annotate=no_range, mark=always(None), push_range=always(None))
    memory = SimpleNamespace(used=0, free=MEMORY_BYTES, total=MEMORY_BYTES)
    provide(
        "pynvml",
        NVMLError,
        __version__="12.0.0",
        c_nvmlSystemConfComputeSettings_v1_t=_ConfidentialComputing,
        nvmlSystemGetConfComputeSettings=always(0),
        NVML_SUCCESS=0,
        NVML_CC_SYSTEM_FEATURE_ENABLED=1,
        NVML_CC_SYSTEM_MULTIGPU_PROTECTED_PCIE=1,
        NVML_CC_SYSTEM_MULTIGPU_NVLE=2,
        nvmlInit=always(None),
        nvmlShutdown=always(None),
        nvmlSystemGetDriverVersion=always("580"),
        nvmlDeviceGetHandleByIndex=always(0),
        nvmlDeviceGetMemoryInfo=always(memory),
    )
