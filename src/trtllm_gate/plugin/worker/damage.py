"""What a failure may have done to its runtime, which is kept if it can be."""

from collections.abc import Collection
from enum import Enum, auto

from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import Attempt
from trtllm_gate.records.signatures import Trait, having

_FATAL = frozenset(signature.id for signature in having(Trait.FATAL))
# After these, requests or blocks are left in the runtime, though it may still answer new ones.
_LEAVE_WORK_BEHIND = frozenset({"no-response", "extra-response", "kv-leak", "timeout"})
_MAY_END_IT = _FATAL | _LEAVE_WORK_BEHIND | {"engine-step", "server-down", "runtime-down"}
_MAY_UPSET_ITS_SHUTDOWN = _MAY_END_IT | {
    *("no-final-response", "queue-blocked", "request-hangs", "response-error", "cut-connection")
}


class Damage(Enum):
    NONE = auto()
    POSSIBLE = auto()  # a health check can tell
    CERTAIN = auto()


def damage_of(attempt: Attempt, issues: list[KnownIssue]) -> Damage:
    """A known issue that can end the runtime may have harmed it even as a mere wrong token."""
    failures = [part for part in attempt.parts if part.outcome.failing]
    if any(part.signature in _FATAL | _LEAVE_WORK_BEHIND for part in failures):
        return Damage.CERTAIN
    harmless = {issue.id for issue in issues if not can_end_the_runtime(issue.signatures)}
    is_harmless = all(part.known_issue in harmless for part in failures)
    return Damage.NONE if is_harmless else Damage.POSSIBLE


def can_end_the_runtime(signatures: Collection[str]) -> bool:
    return not _MAY_END_IT.isdisjoint(signatures)


def can_upset_the_shutdown(signature: str) -> bool:
    """Then a shutdown that fails or hangs is no new finding."""
    return signature in _MAY_UPSET_ITS_SHUTDOWN
