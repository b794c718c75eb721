"""Outputs that changed although both sides pass."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from trtllm_gate.records.run import Outcome, Run

_LONGEST_VALUE = 200
_LARGEST = 1e300


@dataclass(frozen=True)
class Reading:
    """One side of an output, at the place where the two part."""

    token: int | None = None
    """None if the output has ended."""
    margin: float | None = None
    """How far the token's logit in the oracle is below the best."""
    text: str = ""


@dataclass(frozen=True)
class Drift:
    test: str
    output: str
    baseline: Reading
    candidate: Reading
    position: int | None = None
    """Of the first token that differs, from 0."""
    clip: str = ""

    @property
    def margin(self) -> float | None:
        """The sides share the prefix, so this is the gap between their two tokens' logits."""
        old, new = self.baseline.margin, self.candidate.margin
        return None if old is None or new is None else round(abs(new - old), 6)


def find_drift(baseline: Run, candidate: Run) -> tuple[int, list[Drift]]:
    """How many outputs were compared, and those that differ: transcripts, then wide margins."""
    pairs = list(_pairs(baseline, candidate))
    found = (_drift(test, name, old, new) for test, name, old, new in pairs if old != new)
    drift = sorted(filter(None, found), key=lambda d: (not d.clip, -(d.margin or 0), d.test))
    return len(pairs), drift


def _pairs(baseline: Run, candidate: Run) -> Iterator[tuple[str, str, Any, Any]]:
    before = baseline.decisive()
    for test, new in candidate.decisive().items():
        old = before.get(test)
        if old and old.outcome is new.outcome is Outcome.PASSED:
            shared = (name for name in new.outputs if name in old.outputs and _is_output(name))
            yield from ((test, name, old.outputs[name], new.outputs[name]) for name in shared)


def _is_output(name: str) -> bool:
    """What a service's tests record is compared by rules of its own."""
    return not name.startswith("service/")


def _drift(test: str, name: str, old: Any, new: Any) -> Drift | None:
    if not (_has_tokens(old) and _has_tokens(new)):
        texts = [json.dumps(value, ensure_ascii=False)[:_LONGEST_VALUE] for value in (old, new)]
        return Drift(test, name, Reading(text=texts[0]), Reading(text=texts[1]))
    at = _first_difference(old["tokens"], new["tokens"])
    if at is None and old.get("text") == new.get("text"):
        return None  # only the oracle's rounding differs
    return Drift(test, name, _reading(old, at), _reading(new, at), at, str(new.get("clip", "")))


def _has_tokens(output: object) -> bool:
    return isinstance(output, dict) and isinstance(output.get("tokens"), list)


def _first_difference(old: list[int], new: list[int]) -> int | None:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return None if old == new else next(differing, min(len(old), len(new)))


def _reading(output: dict[str, Any], at: int | None) -> Reading:
    token, margin = (_number(output.get(key), at) for key in ("tokens", "margins"))
    return Reading(token, margin, str(output.get("text", "")))


def _number(values: object, at: int | None) -> Any:
    """None unless it is finite. A broken kernel gives NaN, which JSON cannot hold."""
    if not isinstance(values, list) or at is None or at >= len(values):
        return None
    value = values[at]
    return value if isinstance(value, int | float) and abs(value) < _LARGEST else None
