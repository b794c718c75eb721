"""Lines whose object may be of several classes, as after `cls = A if fast else B`.

Such code often picks its keywords by the same test as its class, which the scan does not track.
So what one class refuses does not block while another class accepts it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from trtllm_gate.preflight.judge.objections import Result
from trtllm_gate.preflight.judge.routes import Found, Routes
from trtllm_gate.preflight.report import Finding
from trtllm_gate.preflight.scan.uses import CallUse, NameUse, Place

Judged = Mapping[NameUse | CallUse, list[Result]]


def with_alternatives(judged: Judged, candidate: Routes) -> Iterator[Result]:
    groups = defaultdict(list)
    for use in judged:
        if not use.context.certain and isinstance(candidate.follow(use.ref), Found):
            groups[_site(use)].append(use)
    for use, results in judged.items():
        others = [] if use.context.certain else [o for o in groups[_site(use)] if o.ref != use.ref]
        for result in results:
            accepting = (o for o in others if not _objects(o, judged[o], _subject(use, result)))
            yield _softened(result, next(accepting, None))


def _site(use: NameUse | CallUse) -> tuple[object, ...]:
    return (use.place, use.ref.step) if isinstance(use, NameUse) else (use.place, use.keywords)


def _subject(use: NameUse | CallUse, result: Result) -> tuple[Place, str]:
    return result.place, result.name.removeprefix(str(use.ref))


def _objects(use: NameUse | CallUse, results: list[Result], subject: tuple[Place, str]) -> bool:
    return any(_subject(use, result) == subject for result in results)


def _softened(result: Result, other: NameUse | CallUse | None) -> Result:
    if other and isinstance(result, Finding) and result.breaking:
        message = f"{result.message} (fine if this is {other.ref})"
        return replace(result, breaking=False, message=message)
    return result
