"""Calls: keywords, positions, required arguments, defaults and the backend of `LLM`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trtllm_gate.preflight.api import llm
from trtllm_gate.preflight.api.model import ANYTHING, REQUIRED, CallSignature, Parameter
from trtllm_gate.preflight.judge import values
from trtllm_gate.preflight.judge.objections import Objection, Result, compare, default_change
from trtllm_gate.preflight.judge.renames import likely_name
from trtllm_gate.preflight.judge.routes import Found, Routes
from trtllm_gate.preflight.judge.values import ENGINE_LLM, is_engine
from trtllm_gate.preflight.report import Kind, UpgradeFinding
from trtllm_gate.preflight.scan.uses import CallUse, Keyword, Unread, Unresolved


@dataclass(frozen=True)
class CallBinding:
    """One call against one overload."""

    use: CallUse
    signature: CallSignature

    def name(self, argument: str = "") -> str:
        return f"{self.use.ref}({argument}=)" if argument else f"{self.use.ref}()"

    @property
    def by_position(self) -> list[Parameter]:
        return [p for p in self.signature.parameters if p.positional][: len(self.use.positional)]

    @property
    def omitted(self) -> list[Parameter]:
        """The parameters that the call surely leaves out."""
        given = [*self.by_position, *(self.signature.named(k.name) for k in self.use.keywords)]
        left = [p for p in self.signature.parameters if p not in given]
        left = [p for p in left if not (p.positional and self.use.more_positional)]
        return [p for p in left if not (p.keyword and self.use.more_keywords)]

    @property
    def unnamed(self) -> list[Keyword]:
        return [k for k in self.use.keywords if not self.signature.named(k.name)]

    def objection(self, name: str, kind: Kind, message: str) -> Objection:
        context = self.use.context
        guarded = "TypeError" in context.handled
        return Objection(self.use.place, name, kind, message, None, guarded, context.certain)

    def objections(self, earlier: CallSignature = ANYTHING) -> list[Objection]:
        signature, count = self.signature, len(self.by_position)
        if signature.raises:
            return [self.objection(self.name(), "rejected", f"always raises {signature.raises}")]
        refused = self.unnamed if signature.other_keywords == "refused" else []
        found = [self._refused(keyword, earlier) for keyword in refused]
        if len(self.use.positional) > count and not signature.more_positional:
            message = f"takes {count} positional arguments, not {len(self.use.positional)}"
            found.append(self.objection(self.name(), "rejected", message))
        twice = [p for p in self.by_position if any(k.name == p.name for k in self.use.keywords)]
        found += [self.objection(self.name(p.name), "rejected", "given twice") for p in twice]
        renamed = {objection.suggestion for objection in found}
        needed = [p for p in self.omitted if p.default is REQUIRED and p.name not in renamed]
        return found + [self.objection(self.name(p.name), "required", "required") for p in needed]

    def _refused(self, keyword: Keyword, earlier: CallSignature) -> Objection:
        name, likely = self.name(keyword.name), self.likely(keyword, earlier)
        guarded = "TypeError" in self.use.context.handled | keyword.context.handled
        certain = self.use.context.certain and keyword.certain
        message = "no such keyword"
        objection = Objection(keyword.place, name, "removed", message, likely, guarded, certain)
        return objection.with_successor(keyword, self.signature)

    def likely(self, keyword: Keyword, earlier: CallSignature) -> str | None:
        passed = {k.name for k in self.use.keywords}
        before = [p.name for p in earlier.parameters]
        after = [p.name for p in self.signature.parameters if p.keyword and p.name not in passed]
        return likely_name(keyword.name, before, after)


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
    yield from compare(list(_to_values(before, old)), list(_to_values(after, new)))
    if was:
        yield from _backend_change(use, llm.backend(old.package, was.symbol), callee, new)
    if after.unnamed and _hides_its_options(use, callee, new):
        yield Unread(use.place, after.name(), values.UNREAD_OPTIONS)
    else:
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


def _to_values(binding: CallBinding, routes: Routes) -> Iterator[Objection]:
    use = binding.use
    by_name = ((binding.signature.named(keyword.name), keyword) for keyword in use.keywords)
    for parameter, given in (*zip(binding.by_position, use.positional, strict=False), *by_name):
        if parameter:
            for it in values.to_value(routes, parameter, given, binding.name(parameter.name)):
                yield replace(binding.objection(it.name, it.kind, it.message), place=it.place)


def _switches_backend(use: CallUse, callee: Found, routes: Routes) -> bool:
    """Another backend than the class's own takes other keywords, which we have not read."""
    chosen = [keyword.text for keyword in use.keywords if keyword.name == "backend"]
    return bool(chosen) and llm.backend(routes.package, callee.symbol) not in (None, *chosen)


def _hides_its_options(use: CallUse, callee: Found, routes: Routes) -> bool:
    """Whether this is the release's `LLM`, and we cannot see where its keywords go."""
    is_llm = routes.follow(values.MAIN_LLM) == callee and not _switches_backend(use, callee, routes)
    return is_llm and routes.overloads(callee)[0].other_keywords == "unknown"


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
        yield UpgradeFinding(
            keyword.place, after.name(keyword.name), "ignored", message, False, likely
        )
    if names := ", ".join(keyword.name for keyword in unnamed if keyword not in lost):
        yield Unresolved(after.use.place, after.name(), f"could not follow the keywords {names}")


def _default_changes(
    old: CallBinding, new: CallBinding, assigned: set[str]
) -> Iterator[UpgradeFinding]:
    defaults = {p.name: p.default for p in old.omitted if p.name not in assigned}
    for p in (p for p in new.omitted if p.name in defaults):
        yield from default_change(new.use.place, new.name(p.name), defaults[p.name], p.default)


def _backend_change(use: CallUse, before: str | None, cls: Found, new: Routes) -> Iterator[Result]:
    after = llm.backend(new.package, cls.symbol)
    if before and after and before != after and all(k.name != "backend" for k in use.keywords):
        message = f"the backend changes from {before} to {after}"
        is_kept = before == "tensorrt" and not new.lacks(ENGINE_LLM)
        kept = str(ENGINE_LLM) if is_kept else None
        given = [*use.positional[:1], *(k for k in use.keywords if k.name == "model")]
        models = [re.sub(r"[^\w-]+", "/", use.model).strip("/"), *(it.text or "" for it in given)]
        has_engine = after == "pytorch" and any(is_engine(model, use.place) for model in models)
        message += ", which cannot load an engine" if has_engine else ""
        message += f"; {kept} keeps the old one" if kept else ""
        breaking = has_engine and use.context.certain and "TypeError" not in use.context.handled
        yield UpgradeFinding(use.place, f"{use.ref}()", "backend", message, breaking, kept)
