"""Weights that come out the same, bit for bit, on every machine and library version.

Nothing is fitted. Default initialisation would give one output for every input, so the tiny models
have sharp attention, and draft heads that are built to be often right and often wrong.
"""

import hashlib
import json
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Weights = dict[str, Array]


class Draw:
    """Seeded random arrays.

    `RandomState` is frozen by numpy's compatibility policy, and a uniform draw needs no `log` or
    `exp`. Callers use only element-wise arithmetic on the results: a matrix product or a sum would
    depend on the CPU and the thread count.
    """

    def __init__(self, *seed: int) -> None:
        self.state = np.random.RandomState(list(seed))

    def normalish(self, *shape: int, std: float = 1.0) -> Array:
        """Values with mean 0 and the given standard deviation."""
        return (self.state.random_sample(shape) - 0.5) * (std * math.sqrt(12))

    def matrix(self, *shape: int, gain: float = 1.0) -> Array:
        """An [out, in...] weight that scales an input of unit variance by `gain`."""
        return self.normalish(*shape, std=gain / math.sqrt(math.prod(shape[1:])))

    def scale(self, size: int) -> Array:
        """A norm's weight. It is not all ones, so that a runtime that ignores it is found out."""
        return 1 + self.normalish(size, std=0.15)


def as_float16(weights: Mapping[str, Array]) -> Weights:
    """Round once, so that the runtime and the oracle start from the very same numbers."""
    return {name: np.ascontiguousarray(value, dtype=np.float16) for name, value in weights.items()}


def digest_of(config: Mapping[str, object], weights: Weights) -> str:
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(f"{name}{weights[name].shape}".encode())
        digest.update(weights[name].astype("<f2", copy=False).tobytes())
    return digest.hexdigest()[:16]
