"""Judging a whole scan, and the pins."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from trtllm_gate.preflight.api.release import Api
from trtllm_gate.preflight.judge.alternatives import with_alternatives
from trtllm_gate.preflight.judge.builds import judge_build
from trtllm_gate.preflight.judge.calls import judge_call
from trtllm_gate.preflight.judge.names import judge_name
from trtllm_gate.preflight.judge.objections import Result
from trtllm_gate.preflight.judge.routes import Routes
from trtllm_gate.preflight.report import Finding, PinChange
from trtllm_gate.preflight.scan.uses import CALLED, BuildUse, CallUse, NameUse, Ref, Unresolved, Use
from trtllm_gate.preflight.sources.metadata import PINNED, Metadata


def judge(uses: list[Use], baseline: Api, candidate: Api) -> tuple[list[Finding], list[Unresolved]]:
    results = set(_results(uses, baseline, candidate))
    findings = sorted(result for result in results if isinstance(result, Finding))
    return _strongest(findings), sorted(r for r in results if isinstance(r, Unresolved))


def pin_changes(baseline: Metadata, candidate: Metadata) -> list[PinChange] | None:
    old, new = baseline.pins, candidate.pins
    if old is None or new is None:
        return None
    return [PinChange(n, old.get(n), new.get(n)) for n in PINNED if old.get(n) != new.get(n)]


def _results(uses: list[Use], baseline: Api, candidate: Api) -> Iterator[Result]:
    old, new = Routes(baseline.package), Routes(candidate.package)
    assigned = _assigned_attributes(uses)
    results: dict[NameUse | CallUse, list[Result]] = {}
    for use in uses:
        match use:
            case Unresolved():
                yield use
            case BuildUse():
                yield from judge_build(use, baseline.build_command, candidate.build_command)
            case NameUse() if new.reaches(use.context):
                own = assigned[use.place.file, use.ref.parent]
                results[use] = list(judge_name(use, old, new, own))
            case CallUse() if new.reaches(use.context):
                own = assigned[use.place.file, Ref(CALLED, use.ref)]
                results[use] = list(judge_call(use, old, new, own))
    yield from with_alternatives(results, new)


def _assigned_attributes(uses: Iterable[Use]) -> dict[tuple[str, Ref | None], set[str]]:
    assigned = defaultdict(set)
    for use in uses:
        if isinstance(use, NameUse) and use.assigned:
            assigned[use.place.file, use.ref.parent].add(use.ref.step)
    return assigned


def _strongest(findings: list[Finding]) -> list[Finding]:
    """A line that is reached both with and without a guard is breaking."""
    breaking = {(finding.place, finding.name) for finding in findings if finding.breaking}
    return [f for f in findings if f.breaking or (f.place, f.name) not in breaking]
