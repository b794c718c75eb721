"""Seeded random workloads, and cutting a failing one down to what makes it fail."""

import json
import random
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.tomlfile import check_table

MAX_REDUCTION_TRIES = 60


@dataclass(frozen=True)
class RequestSpec:
    """One request. A runtime ignores the features that it lacks."""

    wave: int = 0  # a wave is sent when the one before has its first response
    stem: int = 0  # prompts with one stem start with the same tokens
    shared: int = 0
    own: int = 1
    seed: int = 0
    max_tokens: int = 1
    n: int = 1
    top_k: int = 1
    rows: int = 0  # of a prompt table
    streaming: bool = False
    stops: bool = False
    cancelled: bool = False


Workload = list[RequestSpec]


def random_workload(seed: int, size: int = 14) -> Workload:
    """Only `random()` is used: Python keeps its sequence the same in every version."""
    draw = random.Random(seed).random

    def pick(*choices: int) -> int:
        return choices[int(draw() * len(choices))]

    return [
        RequestSpec(
            wave=3 * number // size,
            stem=pick(0, 0, 1),
            shared=pick(0, 20, 31, 32, 33, 63, 64, 65),
            own=pick(1, 2, 9, 31, 50),
            seed=int(draw() * 2**31),
            max_tokens=pick(1, 2, 7, 20, 33, 48),
            n=pick(1, 1, 2, 5),
            top_k=pick(1, 4, 20),
            rows=pick(0, 1, 13, 32),
            streaming=draw() < 0.4,
            stops=draw() < 0.3,
            cancelled=draw() < 0.15,
        )
        for number in range(size)
    ]


def reduced(workload: Workload, still_fails: Callable[[Workload], bool]) -> Workload:
    """Leave out runs of requests, long ones first, for as long as the failure stays."""
    tries, length = 0, len(workload)
    while length := length // 2:
        at = 0
        while at < len(workload) and tries < MAX_REDUCTION_TRIES:
            shorter, tries = workload[:at] + workload[at + length :], tries + 1
            if shorter and still_fails(shorter):
                workload = shorter
            else:
                at += length
    return workload


def to_text(workload: Workload) -> str:
    usual = asdict(RequestSpec())
    specs = [{key: v for key, v in asdict(spec).items() if v != usual[key]} for spec in workload]
    return json.dumps(specs, separators=(",", ":"))


def from_text(text: str) -> Workload:
    try:
        specs = json.loads(text)
    except ValueError as error:
        raise InputError(f"a workload is JSON, as a failure prints it: {error}") from error
    if not (specs and isinstance(specs, list) and all(isinstance(spec, dict) for spec in specs)):
        raise InputError("a workload is a JSON list of one or more objects")
    types = {field.name: type(field.default) for field in fields(RequestSpec)}
    for number, spec in enumerate(specs, 1):
        check_table(spec, f"request {number} of the workload", {}, types)
    return [RequestSpec(**spec) for spec in specs]
