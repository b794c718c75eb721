"""Spreading the workers over the visible GPUs."""

from collections import Counter
from dataclasses import replace

from trtllm_gate.record import Runtime


class Placement:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._devices: dict[str, str] = {}

    def place(self, worker: str) -> tuple[Runtime, str | None]:
        """The runtime as this worker sees it, and its CUDA_VISIBLE_DEVICES if there is a choice."""
        gpus, load = self._runtime.devices, Counter(self._devices.values())
        if len(gpus) < 2:
            return self._runtime, None
        device = self._devices[worker] = min(gpus, key=load.__getitem__)
        return replace(self._runtime, gpu_id=gpus[device]), device

    def release(self, worker: str) -> None:
        self._devices.pop(worker, None)
