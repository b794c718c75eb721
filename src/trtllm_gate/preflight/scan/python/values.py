"""What an expression may hold, as far as the reader can tell."""

from __future__ import annotations

from dataclasses import dataclass, field

from trtllm_gate.preflight.api.model import FunctionNode
from trtllm_gate.preflight.scan.uses import HOLE, Keyword, Place, Ref
from trtllm_gate.preflight.syntax import last_name

MAX_ALTERNATIVES = 8
MAX_LENGTH = 8192  # of a string or a list; the rest of a longer one is unknown


@dataclass(frozen=True)
class Foreign:
    """Something that is not TensorRT-LLM's, with its dotted name if it was imported."""

    name: str = ""
    literal: str | None = field(default=None, compare=False)  # "True" or "False"


@dataclass(frozen=True)
class Probe:
    """A value that depends on the release: whether `ref` is `present`, or a version check."""

    ref: Ref | None = None
    present: bool = True


@dataclass(frozen=True)
class Origin:
    """The source of a literal that holds flags."""

    place: Place
    source: str
    guarded: bool


@dataclass(frozen=True)
class Text:
    value: str
    origins: tuple[Origin, ...] = ()


@dataclass(eq=False)
class Items:
    """A list. Whatever any branch adds to it stays."""

    elements: list[Values]

    def extend(self, more: list[Values]) -> None:
        self.elements += more
        if len(self.elements) > MAX_LENGTH:
            self.elements[MAX_LENGTH:] = [UNKNOWN]


@dataclass(eq=False)
class Entries:
    """A dict with string keys. It is `open` if it may have keys that we did not see."""

    entries: dict[str, tuple[Keyword, Values]] = field(default_factory=dict)
    open: bool = False


@dataclass(eq=False)
class Scope:
    """The variables of a module or of one run of a function. Lines count from `start`."""

    start: Place
    lines: list[str]
    variables: dict[str, Values] = field(default_factory=dict)
    outer: Scope | None = None
    star_imports: list[str] = field(default_factory=list)
    lazy_annotations: bool = False

    def get(self, name: str) -> Values | None:
        return self.variables.get(name, self.outer.get(name) if self.outer else None)


@dataclass(frozen=True)
class Function:
    node: FunctionNode
    scope: Scope
    owner: Class | None = None

    @property
    def decorators(self) -> list[str]:
        return [last_name(decorator) for decorator in self.node.decorator_list]

    @property
    def takes_self(self) -> bool:
        has_parameter = self.node.args.posonlyargs or self.node.args.args
        return bool(self.owner and has_parameter and "staticmethod" not in self.decorators)


@dataclass(eq=False)
class Class:
    """A class of the user's, and all of its instances at once."""

    bases: Values
    attributes: dict[str, Values] = field(default_factory=dict)
    generated: bool = False  # its constructor comes from its fields


@dataclass(frozen=True)
class Super:
    cls: Class


Value = Ref | Foreign | Probe | Text | Items | Entries | Scope | Function | Class | Super
Values = tuple[Value, ...]  # the alternatives; None is left out

UNKNOWN: Values = (Foreign(),)
PROBE: Values = (Probe(),)


def merged(*alternatives: Values) -> Values:
    """A string that another one continues is dropped: a branch only added to it."""
    values = list(dict.fromkeys(value for values in alternatives for value in values))
    texts = {value.value for value in values if isinstance(value, Text) and " " in value.value}
    longer = {start for start in texts for t in texts if t != start and t.startswith(start)}
    kept = [value for value in values if not (isinstance(value, Text) and value.value in longer)]
    return tuple(kept if len(kept) <= MAX_ALTERNATIVES else [*kept[:MAX_ALTERNATIVES], *UNKNOWN])


def refs(values: Values) -> list[Ref]:
    return [value for value in values if isinstance(value, Ref)]


def is_probe(values: Values) -> bool:
    versions = (ref.step == "__version__" for ref in refs(values))
    return any(isinstance(value, Probe) for value in values) or any(versions)


def without_probes(values: Values) -> Values:
    """Once code uses an object that may be absent, it has settled that it is there."""
    return tuple(x for x in values if not isinstance(x, Probe)) if refs(values) else values


def only_text(values: Values) -> str | None:
    match values:
        case (Text(value=value),) if HOLE not in value:
            return value
    return None


def as_texts(values: Values) -> list[Text]:
    return [value if isinstance(value, Text) else Text(HOLE) for value in values or UNKNOWN]


def concatenated(parts: list[Values]) -> Values:
    """The n-th alternatives go together, which keeps their number small."""
    columns = [as_texts(part) for part in parts]
    results = []
    for n in range(max(map(len, columns), default=1)):
        chosen = [column[min(n, len(column) - 1)] for column in columns]
        value = "".join(text.value for text in chosen)
        origins = tuple(dict.fromkeys(origin for text in chosen for origin in text.origins))
        is_long = len(value) > MAX_LENGTH
        results.append(Text(f"{value[:MAX_LENGTH]} {HOLE}" if is_long else value, origins))
    return merged(tuple(results))
