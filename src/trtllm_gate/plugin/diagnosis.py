"""Naming a failure from its exception and its log."""

import traceback
from collections.abc import Iterator
from dataclasses import replace

from trtllm_gate.checks.failure import CheckFailed
from trtllm_gate.checks.signatures import Sightings, Trait, having, root_cause
from trtllm_gate.known_issues import KnownIssue, explaining
from trtllm_gate.record import Attempt, Outcome
from trtllm_gate.redact import redact

API_ERRORS = (AttributeError, TypeError, ImportError)

_RUNTIME_MODULES = ("tensorrt_llm", "trtllm_gate.simulator")
_MAX_MESSAGE = 4000


def exception_text(error: BaseException) -> str:
    """The messages of `error` and its causes. No source lines, which may quote an error text."""
    return "".join("".join(traceback.format_exception_only(e)) for e in _chain(error, set()))


def _chain(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        context = None if error.__suppress_context__ else error.__context__
        for cause in (error.__cause__ or context, *getattr(error, "exceptions", ())):
            yield from _chain(cause, seen)


def from_exception(error: BaseException) -> Attempt:
    if isinstance(error, CheckFailed):
        return Attempt(Outcome.FAILED, error.signature, str(error))
    signature = "api-mismatch" if _is_rejected_call(error) else type(error).__name__
    return Attempt(Outcome.FAILED, signature, exception_text(error).strip())


def _is_rejected_call(error: BaseException) -> bool:
    """Whether our code asked for a name or keyword that is not there. Inside the runtime, or on a
    None that it returned, the same exceptions are the runtime's own bugs."""
    frames = traceback.walk_tb(error.__traceback__)
    inside = any(f.f_globals.get("__name__", "").startswith(_RUNTIME_MODULES) for f, _ in frames)
    return isinstance(error, API_ERRORS) and not inside and "NoneType" not in str(error)


def diagnose(
    test: str, so_far: Attempt, failure: Attempt, seen: Sightings, issues: list[KnownIssue]
) -> Attempt:
    """Add `failure` to what a test has done `so_far`, and name the cause of it all.

    After a first failure, only a fatal signature can rename it: the rest are its consequences.
    """
    again = so_far.outcome.failing
    first = so_far if again else failure
    candidates = [
        s for s in seen if not again or s.id == first.signature or Trait.FATAL in s.traits
    ]
    cause = root_cause(candidates)
    signature = cause.id if cause else first.signature
    message = "\nThen: ".join(filter(None, [so_far.message if again else "", failure.message]))
    if cause and seen[cause] not in message:
        message = f"{cause.meaning}: {seen[cause]}\n{message}"
    issue = explaining(issues, test, signature)
    return replace(
        failure,
        signature=signature,
        message=redact(message)[:_MAX_MESSAGE].strip(),
        known_issue=issue.id if issue else "",
    )


def fatal(seen: Sightings) -> set[str]:
    return {signature.id for signature in having(Trait.FATAL, seen)}
