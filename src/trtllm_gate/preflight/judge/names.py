"""Imports and attributes."""

from collections.abc import Iterator

from trtllm_gate.preflight.api import foreign
from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.judge import renames
from trtllm_gate.preflight.judge.objections import Objection, Result, compare
from trtllm_gate.preflight.judge.routes import Found, Missing, Objects, Routes, Unsure
from trtllm_gate.preflight.report import UpgradeFinding
from trtllm_gate.preflight.scan.uses import NameUse, Ref, Unread, Unresolved


def judge_name(use: NameUse, old: Routes, new: Routes, assigned: set[str]) -> Iterator[Result]:
    """`assigned` names the attributes that the code itself sets on the same object."""
    outcome = new.follow(use.ref)
    if isinstance(outcome, Unsure):
        yield (Unread if outcome.unread else Unresolved)(use.place, str(use.ref), outcome.reason)
    elif not isinstance(outcome, Missing):
        return
    elif use.ref.step in assigned and not _refuses(outcome.owner, use.ref.step, new):
        if use.assigned and isinstance(old.follow(use.ref), Found):
            yield UpgradeFinding(
                use.place, str(use.ref), "ignored", "removed; setting it has no effect"
            )
    else:
        yield from _missing(use, outcome, old, new)


def _missing(use: NameUse, outcome: Missing, old: Routes, new: Routes) -> Iterator[Result]:
    """Where the object may be of another class, only a name that it surely had counts as lost."""
    certain = use.context.certain and _is_exact(use.ref.parent, new)
    had_it = not old.lacks(use.ref) if certain else isinstance(old.follow(use.ref), Found)
    is_new = had_it or (certain and not old.reaches(use.context))
    guarded = ("ImportError" if use.imported else "AttributeError") in use.context.handled
    likely = _suggestion(use.ref, outcome.owner, old, new) if had_it else None
    message = "removed" if had_it else "no such name"
    objection = Objection(use.place, str(use.ref), "removed", message, likely, guarded, certain)
    yield from compare([] if is_new else [objection], [objection])


def _refuses(owner: Symbol | None, name: str, new: Routes) -> bool:
    """Whether assigning an attribute that the class does not have raises."""
    lineage = new.package.lineage(owner) if owner else []
    sealed = bool(lineage) and all(cls.sealed for cls in lineage if cls.kind != "opaque")
    return sealed or (foreign.inherits(lineage, "BaseModel") and not name.startswith("_"))


def _is_exact(ref: Ref | None, routes: Routes) -> bool:
    outcome = routes.follow(ref) if ref else None
    if isinstance(outcome, Found):
        return outcome.symbol.kind in ("module", "class")
    return outcome is None or (isinstance(outcome, Objects) and outcome.exact)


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
