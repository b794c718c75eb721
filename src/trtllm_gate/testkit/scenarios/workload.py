"""Seeded random workloads, and cutting a failing one down to what makes it fail."""

import json
import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields
from typing import TypeVar

from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.tomlfile import check_table

MAX_REDUCTION_TRIES = 60
STEP_TOKENS = 128  # the budget of the setups that take prompts in chunks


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
    cancel_after: int = -1  # so many tokens, 0 for at once, or -1 for its wave's first response

    @property
    def prompt_length(self) -> int:
        return self.shared + self.own


Workload = list[RequestSpec]
T = TypeVar("T")


def random_workload(seed: int, size: int = 14) -> Workload:
    """The random workload of this seed.

    Values are dealt like cards, so that every workload has each of them, in new combinations.

    Only `random()` is used: Python keeps its sequence the same in every version.
    """
    draw = random.Random(seed).random

    def deal(*cards: T) -> Iterator[T]:
        while True:
            yield from sorted(cards, key=lambda _: draw())

    lengths = deal(1, 9, *_around(BLOCK), *_around(2 * BLOCK), *_around(STEP_TOKENS), 150)
    shares = deal(0, 20, *_around(BLOCK), *_around(2 * BLOCK))
    ends = deal(-1, 0, 1, 7, None, None, None)  # from the end of a block, or None for a short one
    shorts, ns, top_ks = deal(1, 2, 7), deal(1, 1, 2, 5), deal(1, 4, 20)
    stems, rows = deal(0, 0, 1), deal(0, 1, 13, 32)
    streams, stops = deal(True, False), deal(True, False, False)
    cancels = deal(0, -1, 1, 5, *[None] * 8)

    workload = []
    for number in range(size - 2):
        length, end, cancel_after = next(lengths), next(ends), next(cancels)
        shared = min(next(shares), length - 1)
        max_tokens = next(shorts) if end is None else -(length + 2) % BLOCK + 2 + end
        workload.append(
            RequestSpec(
                wave=3 * number // size,
                stem=next(stems),
                shared=shared,
                own=length - shared,
                seed=int(draw() * 2**31),
                max_tokens=max_tokens if cancel_after is None else 48,
                n=next(ns),
                top_k=next(top_ks),
                rows=next(rows),
                streaming=next(streams) or (cancel_after or 0) > 0,
                stops=next(stops) and cancel_after is None,
                cancelled=cancel_after is not None,
                cancel_after=-1 if cancel_after is None else cancel_after,
            )
        )
    twin = RequestSpec(wave=2, shared=2 * BLOCK, own=0, max_tokens=BLOCK + 2, n=3, top_k=4)
    return [*workload, twin, twin]


def _around(size: int) -> tuple[int, int, int]:
    return size - 1, size, size + 1


def situations(workload: Workload) -> Counter[str]:
    """How often the workload asks for each situation that it is meant to reach."""
    found: Counter[str] = Counter()
    for spec in workload:
        cases = {
            "a prompt of one token": spec.prompt_length == 1,
            "a prompt of whole blocks": spec.prompt_length % BLOCK == 0,
            "a prompt one short of a block": spec.prompt_length % BLOCK == BLOCK - 1,
            "a prompt one over the step's budget": spec.prompt_length == STEP_TOKENS + 1,
            "a shared prefix of whole blocks": spec.shared in (BLOCK, 2 * BLOCK),
            "a shared prefix that ends inside a block": spec.shared % BLOCK > 0,
            "equal prompts at the same time": spec.own == 0 and workload.count(spec) > 1,
            "an output of one token": spec.max_tokens == 1,
            "an output that ends with a block": (spec.prompt_length + spec.max_tokens) % BLOCK == 0,
            "streamed samples": spec.streaming and spec.n > 1,
            "samples that stop unevenly": spec.stops and spec.n > 1 and spec.top_k > 1,
            "a cancellation at once": spec.cancelled and spec.cancel_after == 0,
            "a cancellation while others start": spec.cancelled and spec.cancel_after < 0,
            "a cancellation while it generates": spec.cancelled and spec.cancel_after > 0,
            "a cancellation of several samples": spec.cancelled and spec.n > 1,
        }
        found.update({name: int(applies) for name, applies in cases.items()})
    return found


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
