"""`perf.json`: every sample that was taken of one target."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import decode, write_json

FORMAT = 1
FILE_NAME = "perf.json"
SESSIONS_DIR = "perf"  # a run folder for each session
MAX_BYTES = 64 << 20
EVERYTHING = "everything"


# What perf/meter.py records: the unit, and whether higher is better.
QUANTITIES = {
    "latency": ("ms", False),
    "first-token": ("ms", False),
    "throughput": ("tokens/s", True),
    "acceptance": ("tokens/step", True),
    "memory": ("MiB", False),
}

FILES = (FILE_NAME, SESSIONS_DIR)


@dataclass
class Series:
    unit: str
    higher_is_better: bool
    sessions: list[list[float]] = field(default_factory=list)  # the repeats of each process

    @property
    def best(self) -> list[float]:
        """One value for each session. Other work on the machine only ever makes a repeat worse."""
        return list(map(max if self.higher_is_better else min, self.sessions))


@dataclass
class Samples:
    target: str
    occasion: str  # shared by the targets whose sessions took turns
    suite: str = ""
    gpu: str = ""
    simulated: bool = False
    models: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, Series] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)  # why, for a metric or a whole workload

    def lacks(self, metric: str) -> bool:
        """Whether `absent` says why there is no such metric."""
        return bool({metric, metric.partition(".")[0], EVERYTHING} & self.absent.keys())


def was_measured(folder: Path) -> bool:
    return (folder / FILE_NAME).exists()


def save_samples(samples: Samples, folder: Path) -> None:
    write_json(folder / FILE_NAME, {"format": FORMAT, **vars(samples)})


def load_samples(folder: Path) -> Samples:
    path = folder / FILE_NAME
    try:
        with path.open("rb") as file:
            return _parse(json.loads(file.read(MAX_BYTES)))
    except FileNotFoundError:
        raise InputError(f"{folder} has no {FILE_NAME}: make that run with --perf") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError, OverflowError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error


def _parse(data: object) -> Samples:
    found = data.get("format") if isinstance(data, dict) else None
    if type(found) is not int or found < 1:
        raise ValueError("it has no format number")
    if found > FORMAT:
        raise ValueError(f"format {found} is newer than {FORMAT}; upgrade trtllm-gate")
    samples = decode(Samples, data)
    for metric, series in samples.metrics.items():
        if not all(each and all(0 < float(v) < math.inf for v in each) for each in series.sessions):
            raise ValueError(f"each session of {metric} needs samples that are positive numbers")
    return samples
