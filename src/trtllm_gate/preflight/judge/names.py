"""Imports and attributes."""

from collections.abc import Iterator

from trtllm_gate.preflight.api import foreign
from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.judge import renames
from trtllm_gate.preflight.judge.problems import Problem, Result, compare
from trtllm_gate.preflight.judge.routes import Found, Missing, Routes, Unsure
from trtllm_gate.preflight.report import Finding
from trtllm_gate.preflight.scan.uses import NameUse, Ref, Unresolved


def judge_name(use: NameUse, old: Routes, new: Routes) -> Iterator[Result]:
    outcome = new.follow(use.ref)
    if isinstance(outcome, Unsure):
        yield Unresolved(use.place, str(use.ref), outcome.reason)
    elif isinstance(outcome, Missing):
        was_missing = old.reaches(use.context) and old.lacks(use.ref)
        if use.assigned and not _is_sealed(outcome.owner, new):
            yield from _lost_assignment(use, old)
        else:
            problem = _problem(use, outcome, old, new, was_missing)
            yield from compare([problem] if was_missing else [], [problem])


def _is_sealed(owner: Symbol | None, new: Routes) -> bool:
    lineage = new.package.lineage(owner) if owner else []
    sealed = bool(lineage) and all(cls.sealed for cls in lineage if cls.kind != "opaque")
    return sealed or foreign.inherits(lineage, "BaseModel")


def _lost_assignment(use: NameUse, old: Routes) -> Iterator[Finding]:
    if isinstance(old.follow(use.ref), Found):
        yield Finding(use.place, str(use.ref), "ignored", "removed; setting it has no effect")


def _problem(
    use: NameUse, outcome: Missing, old: Routes, new: Routes, was_missing: bool
) -> Problem:
    error = "ImportError" if use.imported else "AttributeError"
    guarded = error in use.context.handled
    # A declared class may stand for a subclass, so only a module or class is sure to lack a name.
    is_static = use.ref.parent is None or _is_definition(use.ref.parent, new)
    return Problem(
        use.place,
        str(use.ref),
        "removed",
        "no such name" if was_missing else "removed",
        None if was_missing else _suggestion(use.ref, outcome.owner, old, new),
        guarded,
        certain=use.context.certain and is_static,
    )


def _is_definition(ref: Ref, routes: Routes) -> bool:
    outcome = routes.follow(ref)
    return isinstance(outcome, Found) and outcome.symbol.kind in ("module", "class")


def _suggestion(ref: Ref, owner: Symbol | None, old: Routes, new: Routes) -> str | None:
    found = old.follow(ref)
    if owner is None or (isinstance(found, Found) and found.symbol.kind == "module"):
        return renames.likely_module(str(ref), old.package, new.package)
    if owner.kind == "module" and (home := renames.new_home(new.package, ref.step)):
        return home
    earlier = found.owner if isinstance(found, Found) and found.owner else None
    earlier = earlier or (old.package.module(owner.path) if owner.kind == "module" else None)
    before = old.package.member_names(earlier) if earlier else set()
    return renames.likely_name(ref.step, before, new.package.member_names(owner))
