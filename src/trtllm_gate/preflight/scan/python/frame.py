"""The state of the reader while it is inside one module or one run of a function."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from trtllm_gate.preflight.scan import uses
from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.command_lines import CommandLines
from trtllm_gate.preflight.scan.python.values import Function, Scope, Values
from trtllm_gate.preflight.scan.uses import ALL_ERRORS, Condition, Context, Place, Ref, Use

MAX_ROUTE = 24


@dataclass
class Shared:
    """What all frames of one scan share. `find_module` takes the importing file and a name."""

    find_module: Callable[[str, str], Scope | None]
    run_function: Callable[["Frame", Function, dict[str, Values]], Values]
    uses: list[Use] = field(default_factory=list)
    commands: CommandLines = field(default_factory=CommandLines)
    defined: dict[ast.AST, tuple[Function, Context]] = field(default_factory=dict)
    results: dict[ast.AST, dict[object, Values]] = field(default_factory=dict)
    fixtures: dict[str, list[Function]] = field(default_factory=dict)


@dataclass
class Frame:
    shared: Shared
    scope: Scope
    context: Context = field(default_factory=Context)
    owner: v.Class | None = None
    depth: int = 0
    conditional: bool = False
    returned: Values = ()

    def invoke(self, function: Function, given: dict[str, Values]) -> Values:
        return self.shared.run_function(self, function, given)

    @property
    def guarded(self) -> bool:
        """Whether we are in code that only some releases run."""
        return self.context.handled == ALL_ERRORS or bool(self.context.conditions)

    def place(self, line: int) -> Place:
        return self.scope.start.down(line - 1)

    def note(self, line: int, name: str, reason: str) -> None:
        self.shared.uses.append(uses.Unresolved(self.place(line), name, reason))

    def use_name(self, ref: Ref, line: int, certain: bool = True, **how: bool) -> Values:
        if ref.length > MAX_ROUTE:
            self.note(line, ref.step, "reached through too many steps")
            return v.UNKNOWN
        context = replace(self.context, certain=certain)
        self.shared.uses.append(uses.NameUse(self.place(line), ref, context, **how))
        return (ref,)

    def where(self, test: Values, outcome: bool) -> Context:
        """The context of the branch that is taken when `test` has this `outcome`."""
        match test:
            case (v.Probe(ref=Ref() as ref, present=present),):
                return self.provided(Condition((ref,), present == outcome))
            case (Ref(), v.Probe(ref=Ref() as ref)) if outcome:  # the object, or None without it
                return self.provided(Condition((ref,), present=True))
        return self.handling(ALL_ERRORS) if v.is_probe(test) else self.context

    def provided(self, condition: Condition) -> Context:
        return replace(self.context, conditions=(*self.context.conditions, condition))

    def handling(self, errors: frozenset[str]) -> Context:
        return replace(self.context, handled=self.context.handled | errors)

    @contextmanager
    def branch(self, context: Context) -> Iterator[None]:
        before = self.context, self.conditional
        self.context, self.conditional = context, True
        try:
            yield
        finally:
            self.context, self.conditional = before
