"""The `meter` fixture, which repeats a workload alone on the GPU and records its samples."""

import time
from functools import cache

import pytest
import torch

WARM_UP = {"times": 1, "seconds": 0.1}  # at least
TIMED = {"times": 3, "seconds": 0.3}


def used_mib():
    """The memory in use on the whole GPU. The LLM class keeps its model in another process."""
    free, total = torch.cuda.mem_get_info()
    return (total - free) / 2**20


used_at_first = cache(used_mib)


class Meter:
    def __init__(self, record, on_gpu):
        self._record, self._on_gpu = record, on_gpu
        if on_gpu:
            used_at_first()

    def first_token(self, stream):
        """`stream()` sends one request, and yields whenever tokens arrive."""
        self._record("first-token", _repeat(lambda: _arrivals(stream)[0]))

    def latency(self, generate):
        """`generate()` serves one request."""
        self._record("latency", _repeat(lambda: 1000 * _timed(generate)[1]))

    def throughput(self, generate):
        """`generate()` serves a batch, and gives its outputs."""
        self._record("throughput", _repeat(lambda: _rate(generate)))

    def acceptance(self, outputs):
        tokens, steps = _tokens_in(outputs), sum(output.steps or 0 for output in outputs)
        self._record("acceptance", [tokens / steps] if steps else "the runtime counted no steps")

    def memory(self):
        """What is in use now, beyond what was before the session's first runtime started."""
        if not self._on_gpu:
            self._record("memory", "there is no GPU")
        elif (mib := used_mib() - used_at_first()) > 0:
            self._record("memory", [mib])
        else:
            self._record("memory", "another process freed GPU memory meanwhile")


def _repeat(measure):
    _samples(measure, **WARM_UP)
    return _samples(measure, **TIMED)


def _samples(measure, times, seconds):
    samples, end = [], time.perf_counter() + seconds
    while len(samples) < times or time.perf_counter() < end:
        samples.append(measure())
    return samples


def _arrivals(stream):
    start = time.perf_counter()
    return [1000 * (time.perf_counter() - start) for _ in stream()]


def _timed(generate):
    start = time.perf_counter()
    return generate(), time.perf_counter() - start


def _rate(generate):
    outputs, seconds = _timed(generate)
    return _tokens_in(outputs) / seconds


def _tokens_in(outputs):
    return sum(len(output.tokens) for output in outputs)


@pytest.fixture
def meter(gate, engine, record_output):
    """A `Meter`, with the GPU's lock held.

    Ask for it before the runtime, whose start it must see.

    The engine is built first: a build waits for the cache's lock, whose holder may want the GPU.
    """
    torch.set_num_threads(1)  # a pool of threads waits for its slowest, which magnifies noise
    with gate.gpu_turn():
        yield Meter(record_output, on_gpu=gate.runtime.gpu != "cpu")
