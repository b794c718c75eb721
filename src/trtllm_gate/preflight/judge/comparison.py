"""Judging a whole scan, and the pins."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from trtllm_gate.preflight.api.release import Api
from trtllm_gate.preflight.judge import triton
from trtllm_gate.preflight.judge.calls import judge_call
from trtllm_gate.preflight.judge.commands import judge_command
from trtllm_gate.preflight.judge.known_bugs import ignored_options, met_by_command
from trtllm_gate.preflight.judge.names import judge_name
from trtllm_gate.preflight.judge.objections import Result
from trtllm_gate.preflight.judge.routes import Found, Routes
from trtllm_gate.preflight.judge.services import judge_service
from trtllm_gate.preflight.judge.values import judge_options
from trtllm_gate.preflight.report import PinChange, PreflightReport, UpgradeFinding
from trtllm_gate.preflight.scan import uses as scanned
from trtllm_gate.preflight.scan.paths import Scan
from trtllm_gate.preflight.scan.uses import CALLED, CallUse, NameUse, Ref, Unresolved, Use
from trtllm_gate.preflight.sources.metadata import PINNED, Metadata

Judged = dict[NameUse | CallUse, list[Result]]


def judge(report: PreflightReport, scan: Scan, baseline: Api, candidate: Api) -> None:
    uses = [_checkable(use, candidate) for use in scan.uses]
    old, new = (Routes(api.package, api.metadata.version or "") for api in (baseline, candidate))
    results = set(_results(uses, old, new))
    for use in uses:
        if isinstance(use, scanned.TritonUse):
            templates = triton.template(baseline, use), triton.template(candidate, use) or ""
            results.update(triton.judge_triton(use, *templates))
    results.update(it for service in scan.services for it in judge_service(service, old, new))
    report.checked = sum(not isinstance(use, Unresolved) for use in uses) + len(scan.services)
    report.findings = _strongest(sorted(it for it in results if isinstance(it, UpgradeFinding)))
    report.unresolved = sorted(it for it in results if type(it) is Unresolved)
    report.unread = sorted(it for it in results if isinstance(it, scanned.Unread))


def _checkable(use: Use, candidate: Api) -> Use:
    if isinstance(use, scanned.TritonUse) and not triton.template(candidate, use):
        return Unresolved(use.path.place, use.path.text, "the candidate has no template for it")
    return use


def pin_changes(baseline: Metadata, candidate: Metadata) -> list[PinChange] | None:
    old, new = baseline.pins, candidate.pins
    if old is None or new is None:
        return None
    return [PinChange(n, old.get(n), new.get(n)) for n in PINNED if old.get(n) != new.get(n)]


def _results(uses: list[Use], old: Routes, new: Routes) -> Iterator[Result]:
    assigned = defaultdict(set)  # the attributes that each file sets on each object
    for use in uses:
        if isinstance(use, NameUse) and use.assigned:
            assigned[use.place.file, use.ref.parent].add(use.ref.step)
    results: Judged = {}
    for use in uses:
        match use:
            case Unresolved():
                yield use
            case scanned.CommandUse():
                yield from judge_command(use, old, new)
                yield from met_by_command(use, None, old, new)
            case scanned.OptionsUse():
                yield from judge_options(use.options, old, new)
            case NameUse() if new.reaches(use.context):
                own = assigned[use.place.file, use.ref.parent]
                results[use] = list(judge_name(use, old, new, own))
            case CallUse() if new.reaches(use.context):
                own = assigned[use.place.file, Ref(CALLED, use.ref)]
                results[use] = list(judge_call(use, old, new, own))
    yield from _with_alternatives(results, new)
    yield from ignored_options(uses, new)


def _strongest(findings: list[UpgradeFinding]) -> list[UpgradeFinding]:
    """A line that is reached both with and without a guard is breaking."""
    breaking = {(finding.place, finding.name) for finding in findings if finding.breaking}
    return [f for f in findings if f.breaking or (f.place, f.name) not in breaking]


def _with_alternatives(judged: Judged, candidate: Routes) -> Iterator[Result]:
    """After `cls = A if fast else B`, code often picks its keywords by the same test.

    The scan does not track that, so what one class refuses does not block while another accepts it.
    """
    groups = defaultdict(list)
    for use in judged:
        if not use.context.certain and isinstance(candidate.follow(use.ref), Found):
            groups[_site(use)].append(use)
    for use, results in judged.items():
        others = [] if use.context.certain else [o for o in groups[_site(use)] if o.ref != use.ref]
        for result in results:
            subject = _subject(use, result)
            accepting = [o for o in others if all(_subject(o, r) != subject for r in judged[o])]
            if accepting and isinstance(result, UpgradeFinding) and result.breaking:
                message = f"{result.message} (fine if this is {accepting[0].ref})"
                result = replace(result, breaking=False, message=message)
            yield result


def _site(use: NameUse | CallUse) -> tuple[object, ...]:
    return (use.place, use.ref.step) if isinstance(use, NameUse) else (use.place, use.keywords)


def _subject(use: NameUse | CallUse, result: Result) -> tuple[object, str]:
    return result.place, result.name.removeprefix(str(use.ref))
