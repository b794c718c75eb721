"""The result of a preflight."""

from dataclasses import dataclass, field
from typing import Literal

from trtllm_gate.preflight.scan.uses import Place, Unresolved
from trtllm_gate.util.errors import ExitStatus

Refusal = Literal["removed", "renamed", "required", "rejected", "reordered"]
Kind = Refusal | Literal["ignored", "default", "backend", "already-broken", "known-issue"]


@dataclass(frozen=True, order=True)
class UpgradeFinding:
    place: Place
    name: str
    kind: Kind
    message: str
    breaking: bool = False
    suggestion: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class PinChange:
    """None where a release does not require the package."""

    name: str
    baseline: str | None
    candidate: str | None


@dataclass
class PreflightReport:
    baseline: str
    candidate: str
    pins: list[PinChange] | None = None  # None if a side has no requirements to compare
    not_compared: str | None = None  # why the API was not compared
    files: int = 0
    checked: int = 0
    findings: list[UpgradeFinding] = field(default_factory=list)
    unresolved: list[Unresolved] = field(default_factory=list)
    unread: list[Unresolved] = field(default_factory=list)

    @property
    def status(self) -> ExitStatus:
        if any(finding.breaking for finding in self.findings):
            return ExitStatus.BLOCKED
        unknown = self.not_compared or self.unread or not self.checked
        return ExitStatus.INCONCLUSIVE if unknown else ExitStatus.PASS
