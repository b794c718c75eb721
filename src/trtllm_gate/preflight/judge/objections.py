"""Turning what each release objects to into findings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from trtllm_gate.preflight.api.model import REQUIRED, CallSignature, Computed
from trtllm_gate.preflight.report import Kind, UpgradeFinding
from trtllm_gate.preflight.scan.uses import Keyword, Place, Unresolved
from trtllm_gate.records.renamed import successor

Result = UpgradeFinding | Unresolved


@dataclass(frozen=True)
class Objection:
    """Why one release refuses a use. It equals the same objection from another release."""

    place: Place
    name: str
    kind: Kind = field(compare=False)
    message: str = field(compare=False)
    suggestion: str | None = field(default=None, compare=False)
    guarded: bool = field(default=False, compare=False)
    certain: bool = field(default=True, compare=False)
    is_successor: bool = field(default=False, compare=False)  # the suggestion is no guess

    def with_successor(self, keyword: Keyword, signature: CallSignature) -> "Objection":
        offered = [it.name for it in signature.parameters if not it.retired]
        known = successor(keyword.name, keyword.text, offered)
        return replace(self, suggestion=known, is_successor=True) if known else self


def compare(
    before: list[Objection], after: list[Objection], who: str = "both releases refuse"
) -> Iterator[Result]:
    for objection in after:
        if objection not in before:
            yield _new(objection)
        elif objection.kind == "ignored":
            continue
        elif objection.certain and not objection.guarded:
            message = f"{who} this: {objection.message}"
            yield UpgradeFinding(objection.place, objection.name, "already-broken", message)
        elif not objection.guarded:
            reason = "neither release has it; it may be meant for something else"
            yield Unresolved(objection.place, objection.name, reason)


def _new(objection: Objection) -> UpgradeFinding:
    kind, message, likely = objection.kind, objection.message, objection.suggestion or None
    if likely:
        kind = "renamed" if kind == "removed" else kind
        message += f"; write {likely}" if objection.is_successor else f"; likely {likely} now"
    if objection.guarded:
        message += " (the code checks for this)"
    breaking = not objection.guarded and objection.kind != "ignored"
    return UpgradeFinding(objection.place, objection.name, kind, message, breaking, likely)


def default_change(place: Place, name: str, old: object, new: object) -> Iterator[UpgradeFinding]:
    if _is_comparable(old, new) and old != new:
        yield UpgradeFinding(place, name, "default", f"the default changes from {old!r} to {new!r}")


def _is_comparable(old: object, new: object) -> bool:
    """Two literals or two members of an enum. None and False both mean off."""
    computed = [value.text.split(".") for value in (old, new) if isinstance(value, Computed)]
    if computed:
        members = [parts for parts in computed if len(parts) == 2 and parts[1].isupper()]
        return len(members) == 2 and members[0][1] != members[1][1]
    are_off = all(value is None or value is False or value in ([], {}, ()) for value in (old, new))
    return REQUIRED not in (old, new) and not are_off
