"""Calls: keywords, positions, required arguments, defaults and the backend of `LLM`."""

from collections.abc import Iterator
from dataclasses import replace

from trtllm_gate.preflight.api import llm
from trtllm_gate.preflight.api.model import ANYTHING
from trtllm_gate.preflight.judge.binding import CallBinding
from trtllm_gate.preflight.judge.objections import Objection, Result, compare, default_change
from trtllm_gate.preflight.judge.routes import Found, Routes
from trtllm_gate.preflight.report import Finding
from trtllm_gate.preflight.scan.uses import CallUse, Unresolved

_ENGINE_LLM = "tensorrt_llm._tensorrt_engine"


def judge_call(use: CallUse, old: Routes, new: Routes, assigned: set[str]) -> Iterator[Result]:
    """`assigned` names the attributes that the code sets on the result afterwards."""
    callee, earlier = new.follow(use.ref), old.follow(use.ref) if old.reaches(use.context) else None
    if not isinstance(callee, Found):
        return
    was = earlier if isinstance(earlier, Found) else None
    before = _best_bindings(use, was, old)[0]
    bindings = _best_bindings(use, callee, new)
    after = min(bindings, key=lambda binding: len(list(_reordered(before, binding))))
    old_objections = before.objections(before.signature)
    shifted = [] if old_objections else list(_reordered(before, after))
    yield from compare(old_objections, after.objections(before.signature) + shifted)
    yield from _backend_change(use, was, callee, old, new)
    yield from _unnamed_keywords(before, after)
    yield from _default_changes(before, after, assigned)
    if use.more_keywords or use.more_positional:
        yield Unresolved(use.place, after.name(), "not all of its arguments are evident")


def _best_bindings(use: CallUse, callee: Found | None, routes: Routes) -> list[CallBinding]:
    """The overloads that fit best, with the keywords that the code passes on this release."""
    use = replace(use, keywords=tuple(k for k in use.keywords if routes.reaches(k.context)))
    if callee is None or _switches_backend(use, callee, routes):
        return [CallBinding(use, ANYTHING)]
    bindings = [CallBinding(use, signature) for signature in routes.overloads(callee)]
    fewest = min(len(binding.objections()) for binding in bindings)
    return [binding for binding in bindings if len(binding.objections()) == fewest]


def _switches_backend(use: CallUse, callee: Found, routes: Routes) -> bool:
    """Another backend than the class's own takes other keywords, which we have not read."""
    chosen = [keyword.text for keyword in use.keywords if keyword.name == "backend"]
    return bool(chosen) and llm.backend(routes.package, callee.symbol) not in (None, *chosen)


def _reordered(before: CallBinding, after: CallBinding) -> Iterator[Objection]:
    """A position that now belongs to another parameter. One that was only renamed is fine."""
    known = {p.name for p in before.signature.parameters}
    still = {p.name for p in after.signature.parameters if p.positional}
    pairs = zip(before.by_position, after.by_position, strict=False)
    for number, (old, new) in enumerate(pairs, 1):
        if old.name != new.name and (new.name in known or old.name in still):
            message = f"positional argument {number} was {old.name} and is now {new.name}"
            yield after.objection(after.name(old.name), "reordered", message)
            return


def _unnamed_keywords(before: CallBinding, after: CallBinding) -> Iterator[Result]:
    others = after.signature.other_keywords
    unnamed = after.unnamed if others != "refused" and not after.signature.raises else []
    was_named = [k for k in unnamed if k not in before.unnamed and after.signature != ANYTHING]
    lost = unnamed if others == "ignored" else was_named
    for keyword in lost:
        effect = "is silently ignored" if others == "ignored" else "now goes to **kwargs"
        likely = after.likely(keyword, before.signature)
        message = f"not a parameter; it {effect}" + (f"; likely {likely} now" if likely else "")
        yield Finding(keyword.place, after.name(keyword.name), "ignored", message, False, likely)
    if names := ", ".join(keyword.name for keyword in unnamed if keyword not in lost):
        yield Unresolved(after.use.place, after.name(), f"could not follow the keywords {names}")


def _default_changes(
    before: CallBinding, after: CallBinding, assigned: set[str]
) -> Iterator[Finding]:
    defaults = {p.name: p.default for p in before.omitted if p.name not in assigned}
    for parameter in (p for p in after.omitted if p.name in defaults):
        name = after.name(parameter.name)
        yield from default_change(
            after.use.place, name, defaults[parameter.name], parameter.default
        )


def _backend_change(
    use: CallUse, was: Found | None, callee: Found, old: Routes, new: Routes
) -> Iterator[Finding]:
    before = llm.backend(old.package, was.symbol) if was else None
    after = llm.backend(new.package, callee.symbol)
    if before and after and before != after and all(k.name != "backend" for k in use.keywords):
        message = f"the backend changes from {before} to {after}"
        is_kept = before == "tensorrt" and new.package.module(_ENGINE_LLM)
        kept = f"{_ENGINE_LLM}.LLM" if is_kept else None
        message += f"; {kept} keeps it" if kept else ""
        yield Finding(use.place, f"{use.ref}()", "backend", message, suggestion=kept)
