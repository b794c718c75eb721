"""One release's API, for callers that want to ask about it directly."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from trtllm_gate.preflight.api import llm
from trtllm_gate.preflight.api.command import Command
from trtllm_gate.preflight.api.fields import field_default
from trtllm_gate.preflight.api.flags import read_command
from trtllm_gate.preflight.api.model import CallSignature, Kind, Symbol
from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.signatures import signatures
from trtllm_gate.preflight.sources.metadata import Metadata
from trtllm_gate.util.release_files import PACKAGE


@dataclass(frozen=True)
class Api:
    package: Package = field(repr=False)
    metadata: Metadata
    tree: Path | None = None  # the folder around the package, which may hold its C++

    @property
    def templates(self) -> Path | None:
        """Where Triton's models are, if this is a source tree."""
        return self.tree / "triton_backend" / "all_models" if self.tree else None

    def find(self, dotted_name: str) -> "Definition | None":
        """What a name means after re-exports, or None if the release surely lacks it."""
        first, *rest = dotted_name.split(".")
        symbol, owner = self.package.module(first) if first == PACKAGE else None, None
        for count, name in enumerate(rest, 1):
            if symbol is None:
                break
            is_prefix = symbol.kind == "module" and count < len(rest)
            submodule = self.package.module(f"{symbol.path}.{name}") if is_prefix else None
            owner, symbol = symbol, submodule or self.package.member(symbol, name)
        return Definition(self.package, symbol, owner) if symbol else None

    @cached_property
    def build_command(self) -> Command | None:
        """The flags of `trtllm-build`, or None if the release has no such command."""
        return read_command(self.package, "trtllm-build")


@dataclass(frozen=True)
class Definition:
    _package: Package = field(repr=False)
    _symbol: Symbol = field(repr=False)
    _owner: Symbol | None = field(repr=False)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.path}>"

    @property
    def path(self) -> str:
        """Where it is defined."""
        return self._symbol.path

    @property
    def kind(self) -> Kind:
        """`opaque` means that the source does not show what it is, or even that it exists."""
        return self._symbol.kind

    @property
    def members(self) -> dict[str, "Definition"]:
        """Methods, properties, fields, enum values and submodules, inherited ones too."""
        package, owner = self._package, self._symbol
        found = {name: package.member(owner, name) for name in sorted(package.member_names(owner))}
        return {name: Definition(package, it, owner) for name, it in found.items() if it}

    @property
    def overloads(self) -> list[CallSignature]:
        """The ways to call a function or construct a class, with forwarded keywords."""
        owner = self._owner if self._owner and self._owner.kind == "class" else None
        return signatures(self._package, self._symbol, owner)

    @property
    def default(self) -> object:
        """The value of a constant or the default of a field; `REQUIRED` if it has none."""
        return field_default(self._package, self._symbol.value, self._symbol.module)

    @property
    def backend(self) -> str | None:
        """For an `LLM` class, `pytorch` or `tensorrt`."""
        return llm.backend(self._package, self._symbol)
