"""Binding a call's arguments to a signature."""

from dataclasses import dataclass, replace

from trtllm_gate.preflight.api.model import ANYTHING, REQUIRED, CallSignature, Parameter
from trtllm_gate.preflight.judge.objections import Objection
from trtllm_gate.preflight.judge.renames import likely_name
from trtllm_gate.preflight.report import Kind
from trtllm_gate.preflight.scan.uses import CallUse, Keyword


@dataclass(frozen=True)
class CallBinding:
    """One call against one overload."""

    use: CallUse
    signature: CallSignature

    def name(self, argument: str = "") -> str:
        return f"{self.use.ref}({argument}=)" if argument else f"{self.use.ref}()"

    @property
    def by_position(self) -> list[Parameter]:
        return [p for p in self.signature.parameters if p.positional][: self.use.positional]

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
        if self.use.positional > count and not signature.more_positional:
            message = f"takes {count} positional arguments, not {self.use.positional}"
            found.append(self.objection(self.name(), "rejected", message))
        twice = [p for p in self.by_position if any(k.name == p.name for k in self.use.keywords)]
        found += [self.objection(self.name(p.name), "rejected", "given twice") for p in twice]
        renamed = {objection.suggestion for objection in found}
        needed = [p for p in self.omitted if p.default is REQUIRED and p.name not in renamed]
        return found + [self.objection(self.name(p.name), "required", "required") for p in needed]

    def _refused(self, keyword: Keyword, earlier: CallSignature) -> Objection:
        objection = self.objection(self.name(keyword.name), "removed", "no such keyword")
        return replace(
            objection,
            place=keyword.place,
            suggestion=self.likely(keyword, earlier),
            guarded=objection.guarded or "TypeError" in keyword.context.handled,
            certain=objection.certain and keyword.certain,
        )

    def likely(self, keyword: Keyword, earlier: CallSignature) -> str | None:
        passed = {k.name for k in self.use.keywords}
        before = [p.name for p in earlier.parameters]
        after = [p.name for p in self.signature.parameters if p.keyword and p.name not in passed]
        return likely_name(keyword.name, before, after)
