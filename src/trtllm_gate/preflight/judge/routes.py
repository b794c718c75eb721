"""Following a route from the user's code through one release."""

from dataclasses import dataclass, field

from trtllm_gate.preflight.api.command import Command
from trtllm_gate.preflight.api.flags import read_command
from trtllm_gate.preflight.api.model import ANYTHING, CallSignature, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.signatures import signatures
from trtllm_gate.preflight.api.types import Instance, instances, is_stream
from trtllm_gate.preflight.scan.uses import CALLED, ITEM, Context, Ref
from trtllm_gate.util.release_files import PACKAGE


@dataclass(frozen=True)
class Found:
    """A definition. `owner` is the class that it was reached through, or an object of it."""

    symbol: Symbol
    owner: Symbol | None = None
    on_instance: bool = False


@dataclass(frozen=True)
class Objects:
    """An object of one of these classes. With none, its class is not evident."""

    options: tuple[Instance, ...]
    source: str  # the name that gave it
    exact: bool = False  # it was constructed here, so it is not of a subclass


@dataclass(frozen=True)
class Missing:
    owner: Symbol | None


@dataclass(frozen=True)
class Unsure:
    reason: str
    unread: bool = False  # the release's module could not be read, which rules out a pass


@dataclass(frozen=True)
class Beyond:
    """There is nothing to say: the object is not TensorRT-LLM's, or an earlier step says it."""


Outcome = Found | Objects | Missing | Unsure | Beyond


@dataclass
class Routes:
    package: Package
    version: str = ""
    _known: dict[Ref, Outcome] = field(default_factory=dict)
    _commands: dict[str, Command | None] = field(default_factory=dict)
    _overloads: dict[Found, list[CallSignature]] = field(default_factory=dict)

    def command(self, program: str) -> Command | None:
        if program not in self._commands:
            self._commands[program] = read_command(self.package, program)
        return self._commands[program]

    def follow(self, ref: Ref) -> Outcome:
        if ref not in self._known:
            outcome = self._step(ref)
            if ref.fallback and isinstance(outcome, Missing | Beyond):
                outcome = self.follow(ref.fallback)
            self._known[ref] = outcome
        return self._known[ref]

    def overloads(self, callee: Found) -> list[CallSignature]:
        if callee not in self._overloads:
            unbound = callee.owner is not None and not callee.on_instance
            self._overloads[callee] = signatures(self.package, callee.symbol, callee.owner, unbound)
        return self._overloads[callee] or [ANYTHING]

    def lacks(self, ref: Ref) -> bool:
        outcome = self.follow(ref)
        lacks_parent = isinstance(outcome, Beyond) and ref.parent and self.lacks(ref.parent)
        return isinstance(outcome, Missing) or bool(lacks_parent)

    def reaches(self, context: Context) -> bool:
        return all(any(map(self.lacks, c.refs)) != c.present for c in context.conditions)

    def _step(self, ref: Ref) -> Outcome:
        if ref.parent is None:
            module = self.package.module(ref.step)
            return self._found(module, None) if module else Missing(None)
        parent = self.follow(ref.parent)
        if not isinstance(parent, Found | Objects):
            return Beyond()
        if ref.step == CALLED:
            return self._result(parent, exact=not ref.declared)
        if isinstance(parent, Found) and parent.symbol.kind != "attribute":
            return self._in_definition(parent.symbol, ref.step)
        objects = self._objects(parent) if isinstance(parent, Found) else parent
        return self._item(objects) if ref.step == ITEM else self._in_objects(objects, ref.step)

    def _objects(self, found: Found) -> Objects:
        return Objects(tuple(instances(self.package, found.symbol, found.owner)), found.symbol.name)

    def _result(self, callee: Found | Objects, exact: bool) -> Outcome:
        if isinstance(callee, Objects):
            return Objects((), callee.source)
        if callee.symbol.kind == "class":
            return Objects((Instance(callee.symbol),), callee.symbol.name, exact)
        is_function = callee.symbol.kind == "function"
        return self._objects(callee) if is_function else Objects((), callee.symbol.name)

    def _in_definition(self, owner: Symbol, name: str) -> Outcome:
        if name == ITEM or owner.kind == "function":
            return Objects((Instance(owner),), owner.name) if owner.kind == "class" else Beyond()
        member = self.package.member(owner, name)
        if member is None or _is_typing_only(owner, name):
            return Missing(owner)
        is_hidden = owner.kind == "module" and owner.open and name not in owner.members
        is_python = self.package.file_of(owner.path) and not name.startswith("__")
        if is_hidden and is_python and member.kind == "opaque":
            return Unsure(f"the names that {owner.path} offers could not be read", unread=True)
        return self._found(member, owner if owner.kind == "class" else None)

    def _in_objects(self, objects: Objects, name: str) -> Outcome:
        if not objects.options:
            return Unsure(f"the class of what {objects.source} gives is not evident")
        ours = [o.cls for o in objects.options if not o.depth and o.cls.kind == "class"]
        members = [(self.package.member(cls, name), cls) for cls in ours]
        found = [self._found(member, cls, on_instance=True) for member, cls in members if member]
        if found:
            return min(found, key=lambda outcome: not isinstance(outcome, Found))
        if not objects.exact and any(self._subclass_has(cls, name) for cls in ours):
            return Unsure(f"only a subclass of what {objects.source} declares has it")
        may_be_list = hasattr(list, name) and any(option.depth for option in objects.options)
        may_be_other = any(not o.depth and o.cls.kind != "class" for o in objects.options)
        return Missing(ours[0]) if ours and not (may_be_list or may_be_other) else Beyond()

    def _subclass_has(self, cls: Symbol, name: str) -> bool:
        module = self.package.module(cls.module)
        having = (c for c in (module.members.values() if module else ()) if name in c.members)
        return any(cls in self.package.lineage(other) for other in having)

    def _item(self, objects: Objects) -> Objects:
        options = objects.options
        inner = [Instance(option.cls, option.depth - 1) for option in options if option.depth]
        same = [o for o in options if o.cls.kind == "opaque" or is_stream(self.package, o.cls)]
        return Objects(tuple(inner or same), objects.source)

    def _found(self, symbol: Symbol, owner: Symbol | None, on_instance: bool = False) -> Outcome:
        if symbol.kind != "opaque":
            return Found(symbol, owner, on_instance)
        if symbol.name.startswith("__") or not symbol.path.startswith(f"{PACKAGE}."):
            return Beyond()
        return Unsure("the release's source does not show it")


def _is_typing_only(owner: Symbol, name: str) -> bool:
    return name in owner.members and owner.members[name].typing_only
