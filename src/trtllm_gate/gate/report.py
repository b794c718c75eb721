"""The verdict as `verdict.json` and as text for a terminal."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.errors import ExitStatus
from trtllm_gate.gate.changes import Change
from trtllm_gate.gate.verdict import Verdict
from trtllm_gate.jsonfile import write_json
from trtllm_gate.record import Run
from trtllm_gate.redact import redact
from trtllm_gate.summary import identity, known_issues, outcome_counts

FORMAT = 1
FILE_NAME = "verdict.json"

_TESTS_SHOWN = 8
_WIDTH = 300
_HEADLINES = {
    ExitStatus.PASS: "PASS: nothing that was tested got worse",
    ExitStatus.BLOCKED: "BLOCKED: the candidate is worse than the baseline",
    ExitStatus.INCONCLUSIVE: "INCONCLUSIVE: these runs cannot tell",
}


@dataclass(frozen=True)
class Side:
    folder: Path
    run: Run


def write_verdict(folder: Path, verdict: Verdict, baseline: Side, candidate: Side) -> None:
    document = {
        "format": FORMAT,
        "verdict": verdict.name,
        "simulated": verdict.simulated,
        "partial": bool(baseline.run.selection or candidate.run.selection),
        "baseline": _describe(baseline),
        "candidate": _describe(candidate),
        "changes": verdict.changes,
    }
    write_json(folder / FILE_NAME, document)


def _describe(side: Side) -> dict[str, object]:
    kept = ("target", "runtime", "selection", "known_issues")
    return {"folder": str(side.folder.resolve()), **{key: vars(side.run)[key] for key in kept}}


def render(verdict: Verdict, baseline: Side, candidate: Side) -> str:
    lines = [_headline(verdict, baseline.run.selection or candidate.run.selection)]
    for name, side in (("baseline", baseline), ("candidate", candidate)):
        lines += [f"{name}: {identity(side.run)}", f"  {outcome_counts(side.run)}"]
    groups: dict[tuple[object, ...], list[Change]] = {}
    for change in verdict.changes:
        groups.setdefault((change.effect, change.kind, change.signature), []).append(change)
    for group in groups.values():
        lines += ["", *_group(group, candidate.folder)]
    if broken := known_issues(candidate.run):
        lines += ["", "In the candidate:", *(f"  {line}" for line in broken)]
    return redact("\n".join(lines))


def _headline(verdict: Verdict, selection: list[str]) -> str:
    notes = ["SIMULATED"] * verdict.simulated
    notes += [f"only part of the suite: {shlex.join(selection)}"] * bool(selection)
    return _HEADLINES[verdict.status] + "".join(f" ({note})" for note in notes)


def _group(changes: list[Change], folder: Path) -> Iterator[str]:
    """Changes with one cause. The first one's message and log stand for them all."""
    first = changes[0]
    cause = f" [{first.signature}]" if first.signature else ""
    yield f"{first.kind.value}{cause}: {len(changes)}, {first.effect.value}"
    if first.message:
        yield f"  {first.message.splitlines()[0][:_WIDTH]}"
    if first.log:
        yield f"  log: {folder / first.log}"
    yield from (f"    {change.test}" for change in changes[:_TESTS_SHOWN])
    if len(changes) > _TESTS_SHOWN:
        yield f"    and {len(changes) - _TESTS_SHOWN} more, in {FILE_NAME}"
