"""Judging a service: each side's own command, and the known issues that its requests meet."""

from collections.abc import Iterator

from trtllm_gate.preflight.judge import known_bugs
from trtllm_gate.preflight.judge.commands import judge_command, refusals
from trtllm_gate.preflight.judge.objections import Result, compare
from trtllm_gate.preflight.judge.routes import Routes
from trtllm_gate.preflight.scan.services import ServiceUse
from trtllm_gate.preflight.scan.uses import Unread
from trtllm_gate.services.service import for_version


def judge_service(service: ServiceUse, old: Routes, new: Routes) -> Iterator[Result]:
    before, after = (for_version(service.commands, side.version) for side in (old, new))
    for commands, side in ((before, old), (after, new)):
        if commands is None:
            reason = f"none of its ranges holds {side.version or 'a release without a version'}"
            yield Unread(service.place, f"service.{service.name}", reason)
    for use in after or ():
        if before is after:
            yield from judge_command(use, old, new)
        else:  # it is written for the candidate, so the baseline's opinion of it does not matter
            objections, notes = refusals(use, new)
            yield from (*compare([], objections), *notes)
        yield from known_bugs.met_by_command(use, service.traffic, old, new)
    for use in before or () if before is not after else ():
        objections, _ = refusals(use, old)
        yield from compare(objections, objections, who="the baseline already refuses")
