"""What a failure may have done to its runtime, which is kept if it can be."""

from enum import Enum, auto

from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import Attempt
from trtllm_gate.records.signatures import Trait, having

_FATAL = frozenset(signature.id for signature in having(Trait.FATAL))
# After these, requests or blocks are left in the runtime, though it may still answer new ones.
_LEAVE_WORK_BEHIND = frozenset({"no-response", "extra-response", "kv-leak", "timeout"})
# TensorRT finds these before it runs a step, so they need not harm the next call.
_WRONG_SHAPES = frozenset({"broadcast", "slice"})
_ENDS_IT = (_FATAL - _WRONG_SHAPES) | _LEAVE_WORK_BEHIND
_MAY_END_IT = _FATAL | _LEAVE_WORK_BEHIND | {"engine-step", "server-down", "runtime-down"}
_MAY_UPSET_ITS_SHUTDOWN = _MAY_END_IT | {
    *("no-final-response", "queue-blocked", "request-hangs", "response-error", "cut-connection")
}


class Damage(Enum):
    NONE = auto()
    POSSIBLE = auto()  # a health check can tell
    CERTAIN = auto()


def damage_of(attempt: Attempt, logged: set[str], issues: list[KnownIssue]) -> Damage:
    """`logged` holds the fatal signatures that the test's log and errors showed.

    A known issue that can end the runtime may have harmed it even as a mere wrong token.
    """
    failures = [part for part in attempt.parts if part.outcome.failing]
    if _ENDS_IT & (logged | {part.signature for part in failures}):
        return Damage.CERTAIN
    harmless = {issue.id for issue in issues if not chance_of_ending_the_runtime(issue)}
    is_harmless = not logged and all(part.known_issue in harmless for part in failures)
    return Damage.NONE if is_harmless else Damage.POSSIBLE


def chance_of_ending_the_runtime(issue: KnownIssue) -> float:
    """A guess, which puts tests in order. It is 0 only if the issue never does so."""
    share = len(_MAY_END_IT.intersection(issue.signatures)) / len(issue.signatures)
    return share / 10 if issue.intermittent else share


def can_upset_the_shutdown(signature: str) -> bool:
    """Then a shutdown that fails or hangs is no new finding."""
    return signature in _MAY_UPSET_ITS_SHUTDOWN
