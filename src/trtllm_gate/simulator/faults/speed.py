"""Faults that leave every token right, and that only `--perf` can see."""

import time

from trtllm_gate.simulator.faults.patch import Healthy, replaces
from trtllm_gate.simulator.runtime.batcher import Batcher


def slow_steps() -> None:
    """Every step takes 30% longer."""

    @replaces(Batcher, "step")
    def _(healthy: Healthy, self: Batcher) -> None:
        start = time.perf_counter()
        healthy(self)
        end = start + 1.3 * (time.perf_counter() - start)
        while time.perf_counter() < end:  # a sleep would overshoot a step of a millisecond
            pass
