"""`torch.cuda`, as the release sees it: one Hopper GPU with little memory."""

import contextlib
import time
from typing import Any

import torch

from trtllm_gate.standins.cuda import graphs
from trtllm_gate.standins.native import Native
from trtllm_gate.standins.stubs import provide

NAME = "NVIDIA H100 PCIe"
CAPABILITY = (9, 0)
# A cache with no token limit takes most of this. Its pages cost nothing until they are written.
MEMORY_BYTES = 2 << 30


class Event(Native):
    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._recorded = 0.0

    def record(self, stream: "Stream | None" = None) -> None:
        self._recorded = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return (end._recorded - self._recorded) * 1000

    def query(self) -> bool:
        return True

    def wait(self, stream: "Stream | None" = None) -> None:
        pass

    def synchronize(self) -> None:
        pass


class Stream(Native):
    cuda_stream = 0
    device = torch.device("cuda", 0)

    def __init__(self, device: object = None, priority: int = 0) -> None:
        pass

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def wait_event(self, event: Event) -> None:
        pass

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def synchronize(self) -> None:
        pass


class DeviceProperties(Native):
    name = NAME
    major, minor = CAPABILITY
    total_memory = MEMORY_BYTES
    multi_processor_count = 114
    is_integrated = False
    uuid = "00000000-0000-0000-0000-000000000000"


_STREAM = Stream()
_MEMORY_STATISTICS = {"allocated_bytes.all.current": 0, "allocated_bytes.all.peak": 0}


def install() -> None:
    answers = {
        "is_available": True,
        "is_initialized": True,
        "device_count": 1,
        "current_device": 0,
        "current_stream": _STREAM,
        "default_stream": _STREAM,
        "get_device_name": NAME,
        "get_device_capability": CAPABILITY,
        "get_device_properties": DeviceProperties(),
        "get_allocator_backend": "native",
        "mem_get_info": (MEMORY_BYTES, MEMORY_BYTES),
        "memory_allocated": 0,
        "memory_reserved": 0,
        "memory_stats": _MEMORY_STATISTICS,
        "device": contextlib.nullcontext(),
        "stream": contextlib.nullcontext(),
        "empty_cache": None,
        "ipc_collect": None,
        "reset_peak_memory_stats": None,
        "set_device": None,
        "set_per_process_memory_fraction": None,
        "set_stream": None,
        "synchronize": None,
    }
    provide("torch.cuda", **{name: always(answer) for name, answer in answers.items()})
    provide("torch.cuda", Event, Stream, ExternalStream=Stream)
    provide("torch.cuda", OutOfMemoryError=torch.cuda.OutOfMemoryError)
    provide("torch.cuda", graphs.CUDAGraph, graphs.graph, graphs.is_current_stream_capturing)
    provide("torch.cuda", graph_pool_handle=always(graphs.POOL))
    provide("torch.cuda.memory", use_mem_pool=always(contextlib.nullcontext()))
    marks = ("range_push", "range_pop", "range_start", "range_end")
    provide("torch.cuda.nvtx", range=no_range, **dict.fromkeys(marks, always(None)))


def always(answer: object) -> Any:
    """A function that takes anything, for a question that has one answer on this GPU."""
    return lambda *args, **kwargs: answer


class no_range:
    """A profiler's range, which is used as a context manager and as a decorator."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __call__(self, function: Any) -> Any:
        return function

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass
