"""What the readers of Python, stubs and C++ all produce."""

import ast
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
Kind = Literal["module", "class", "function", "attribute", "alias", "opaque"]


class Required(Enum):
    REQUIRED = "required"


REQUIRED = Required.REQUIRED


@dataclass(frozen=True)
class Computed:
    """A value that is no literal, as source text: `BatchingType.INFLIGHT`, `KvCacheConfig()`."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Parameter:
    """`default` is a Python value, a `Computed`, or `REQUIRED`."""

    name: str
    default: object = REQUIRED
    positional: bool = True
    keyword: bool = True
    aliases: tuple[str, ...] = ()
    annotation: ast.expr | None = field(default=None, compare=False, repr=False)
    module: str = field(default="", compare=False, repr=False)  # where the annotation is written
    retired: bool = False  # no field has this name, and a validator takes it out of the input


@dataclass(frozen=True)
class CallSignature:
    """One overload, without `self`. `raises` names the error of a body that does nothing else."""

    parameters: tuple[Parameter, ...] = ()
    more_positional: bool = False
    other_keywords: Literal["refused", "ignored", "unknown"] = "refused"
    raises: str | None = None

    def named(self, keyword: str) -> Parameter | None:
        accepting = (p for p in self.parameters if p.keyword and keyword in (p.name, *p.aliases))
        return next(accepting, None)


ANYTHING = CallSignature(more_positional=True, other_keywords="unknown")


@dataclass(frozen=True)
class Flag:
    """An option of a command. `nargs` is as in argparse, with 0 for a switch."""

    names: tuple[str, ...]
    nargs: int | str = 1
    choices: tuple[str, ...] | None = None
    default: object = None
    required: bool = False


@dataclass(eq=False)
class Symbol:
    """A name in the package. Its expressions are evaluated later, in the scope of `module`.

    An opaque symbol stands for what we cannot see into, such as a name from another package.
    """

    path: str
    kind: Kind
    module: str = ""
    members: dict[str, "Symbol"] = field(default_factory=dict)
    open: bool = False  # it may have members that the source does not show
    # Modules and aliases
    star_imports: list[str] = field(default_factory=list)
    target: tuple[str, str | None] = ("", None)  # a module, and a name in it
    typing_only: bool = False
    # Classes
    node: ast.ClassDef | None = None
    bases: list[ast.expr] = field(default_factory=list)
    sealed: bool = False  # assigning an unknown attribute raises
    # Functions: Python definitions, or the signatures of a native one
    definitions: list[FunctionNode] = field(default_factory=list)
    native: list[CallSignature] = field(default_factory=list)
    # Attributes, and the results of functions
    annotations: list[ast.expr] = field(default_factory=list)
    value: ast.expr | None = None
    is_field: bool = False  # annotated in a class body
    on_instance: bool = False  # only assigned to `self`, so a base class may declare it better

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def add(self, name: str, kind: Kind) -> "Symbol":
        self.members[name] = Symbol(f"{self.path}.{name}", kind, self.module)
        return self.members[name]
