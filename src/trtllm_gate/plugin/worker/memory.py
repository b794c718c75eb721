"""Telling memory that keeps growing from caches that fill up and then stay as they are."""

import sys
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

import psutil

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.watchdog.processes import descendants

_PARTS = 5
_FEWEST_SAMPLES = 3 * _PARTS
_LEAST_GROWTH = 16 << 20


class MemoryWatch:
    def __init__(self) -> None:
        self._samples: dict[str, list[int]] = defaultdict(list)

    def sample(self) -> None:
        worker = psutil.Process()
        self._samples["the worker's memory"].append(worker.memory_info().rss)
        for child in descendants(worker):
            with suppress(psutil.Error):
                name = f"the memory of its child {child.pid}"
                self._samples[name].append(child.memory_info().rss)
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            self._samples["the worker's GPU memory"].append(torch.cuda.memory_allocated())

    def assert_level(self) -> None:
        __tracebackhide__ = True
        for name, samples in self._samples.items():
            if keeps_growing(samples):
                sizes = ", ".join(f"{size >> 20}" for size in _floors(samples))
                message = f"{name} kept growing over {len(samples)} workloads: {sizes} MiB"
                raise CheckFailed("memory-growth", message)


def keeps_growing(samples: list[int]) -> bool:
    """Whether it rose in every part of the run, and had not slowed to half its pace by the end."""
    if len(samples) < _FEWEST_SAMPLES:
        return False
    steps = [later - earlier for earlier, later in pairwise(_floors(samples))]
    steady = min(steps) > 0 and steps[-1] >= sum(steps) / len(steps) / 2
    return steady and sum(steps) >= _LEAST_GROWTH


def _floors(samples: list[int]) -> list[int]:
    """The least of each part, since garbage comes and goes. The first part is the warm-up."""
    bounds = [len(samples) * part // _PARTS for part in range(1, _PARTS + 1)]
    return [min(samples[start:end]) for start, end in pairwise(bounds)]
