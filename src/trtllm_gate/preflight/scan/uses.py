"""What a scan finds: names, calls, commands and settings, each with its place."""

from dataclasses import dataclass, field

BUILD = "trtllm-build"
HOLE = "\ufffc"  # stands for text that is known only at run time
CALLED, ITEM = "()", "[]"


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def down(self, lines: int) -> "Place":
        return Place(self.file, self.line + lines)


@dataclass(frozen=True)
class Ref:
    """A route to an object: an imported module, then attributes, `CALLED` and `ITEM` steps.

    `fallback` is what the code uses instead where this route does not exist. A `declared` object
    is known from an annotation, and so may be of a subclass.
    """

    step: str
    parent: "Ref | None" = None
    fallback: "Ref | None" = None
    declared: bool = False

    def __str__(self) -> str:
        if self.parent is None:
            return self.step
        return f"{self.parent}{'' if self.step in (CALLED, ITEM) else '.'}{self.step}"

    @property
    def length(self) -> int:
        return 1 + (self.parent.length if self.parent else 0)


@dataclass(frozen=True)
class Condition:
    """The code runs only where all of `refs` exist, or only where one does not."""

    refs: tuple[Ref, ...]
    present: bool


@dataclass(frozen=True)
class Context:
    """`handled` names the errors that the code expects here; a version check expects them all."""

    handled: frozenset[str] = frozenset()
    conditions: tuple[Condition, ...] = ()
    certain: bool = True  # False if the object is one of several that the code may have here


ALL_ERRORS = frozenset({"ImportError", "AttributeError", "TypeError"})


@dataclass(frozen=True)
class NameUse:
    place: Place
    ref: Ref
    context: Context
    imported: bool = False
    assigned: bool = False


@dataclass(frozen=True)
class Keyword:
    """An argument of a call, with no name if it is positional, or an entry of a dict or of YAML."""

    name: str
    place: Place
    text: str | None = None  # its value, if that is an evident string
    certain: bool = True
    context: Context = Context()  # where it was put into a dict
    value: Ref | None = None  # its value, if that is one of TensorRT-LLM's objects
    nested: "tuple[Keyword, ...]" = field(default=(), compare=False)  # its entries, if it is a dict
    scalar: str = field(default="", compare=False)  # in YAML, a number or `null` as it is written


@dataclass(frozen=True)
class CallUse:
    place: Place
    ref: Ref
    context: Context
    positional: tuple[Keyword, ...] = ()
    keywords: tuple[Keyword, ...] = ()
    more_positional: bool = False
    more_keywords: bool = False
    model: str = ""  # the first argument or `model=`, as the source spells it


@dataclass(frozen=True)
class Word:
    text: str
    place: Place
    guarded: bool = False


@dataclass(frozen=True)
class CommandUse:
    """A command line. A recipe is `partial`: the builder adds the folders to it."""

    command: Word
    arguments: tuple[Word, ...]
    partial: bool = False
    certain: bool = True  # False if the code may run another program with these arguments
    options: tuple[Keyword, ...] = ()  # the YAML that it is given


@dataclass(frozen=True)
class OptionsUse:
    """YAML that looks like options of `LLM`, although no command is seen to take it."""

    options: tuple[Keyword, ...]


@dataclass(frozen=True)
class TritonUse:
    """The parameters in a model's `config.pbtxt`, or the names that a script `fills` into it."""

    path: Word
    names: tuple[Word, ...]
    fills: bool = False


@dataclass(frozen=True, order=True)
class Unresolved:
    place: Place
    name: str
    reason: str


class Unread(Unresolved):
    """A whole file or command that could not be checked, and so rules out a pass."""


Use = NameUse | CallUse | CommandUse | OptionsUse | TritonUse | Unresolved
