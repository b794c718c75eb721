"""Naming a failure from its exception and its log."""

import re
import traceback
from collections.abc import Iterator
from dataclasses import replace

import pytest

from trtllm_gate.records.known_issues import KnownIssue, explaining
from trtllm_gate.records.run import Attempt, Outcome
from trtllm_gate.records.signatures import (
    API_MISMATCH,
    NO_PERMISSION,
    CheckFailed,
    Sightings,
    Trait,
    having,
    root_cause,
)
from trtllm_gate.storage import cache
from trtllm_gate.util.redact import redact

SHOWN_LOG_BYTES = 16000

_IMITATIONS = ("trtllm_gate.simulator", "trtllm_gate.standins")
_BINDING_REFUSED = re.compile(r"incompatible (?:function|constructor) arguments")
_MAX_MESSAGE = 4000
_PYTEST_FRAME = re.compile(
    r'^  File ".*/(?:_pytest|pluggy|xdist|execnet)/.*", line \d+ in .*\n', re.M
)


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
    if is_rejected_call(error):
        signature = API_MISMATCH
    elif _is_from_the_cache(error):
        signature = NO_PERMISSION
    elif isinstance(error, pytest.fail.Exception) and str(error).startswith("Timeout "):
        signature = "timeout"  # pytest-timeout's own, in a process with no watchdog
    else:
        signature = type(error).__name__
    return Attempt(Outcome.FAILED, signature, exception_text(error).strip())


def is_rejected_call(error: BaseException | None) -> bool:
    """Whether the test asked for a name or keyword that is not there.

    Inside the runtime, or on a None that it returned, the same exceptions are the runtime's bugs.
    """
    if not isinstance(error, AttributeError | TypeError | ImportError):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    # A __getattr__ that finds nothing only reports the caller's mistake.
    modules = [f.f_globals.get("__name__", "") for f in frames if f.f_code.co_name != "__getattr__"]
    if any(module.startswith("tensorrt_llm") for module in modules):
        return False
    if _BINDING_REFUSED.search(str(error)):
        return True  # real bindings have no frames, but our imitations of them do
    imitated = any(module.startswith(_IMITATIONS) for module in modules)
    return not imitated and "NoneType" not in str(error)


def _is_from_the_cache(error: BaseException) -> bool:
    """Such as a cache that is not a folder, or is on a file system that has no locks."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    ours = [module for module in modules if module.startswith(("trtllm_gate", "tensorrt_llm"))]
    return isinstance(error, OSError) and ours[-1:] == [cache.__name__]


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


def show_failure(report: pytest.TestReport, before: Attempt, attempt: Attempt) -> None:
    """Turn `report` into that of a failure, or of an expected one."""
    headline = f"{attempt.outcome.value} [{attempt.signature}]: {attempt.message}"
    vars(report).pop("wasxfail", None)
    if not report.failed or report.longrepr is None:
        report.longrepr = headline
    else:
        shown = headline if attempt.also else headline.partition("\n")[0]
        report.sections.append(("Diagnosis", shown))
    report.sections += [(f"Also failed [{it.signature}]", it.message) for it in attempt.also]
    report.outcome = "failed"
    if attempt.known_issue and before.known_issue:
        report.outcome, report.longrepr = "passed", None  # counted once already
    elif attempt.known_issue:
        report.outcome = "skipped"
        report.wasxfail = f"known issue {attempt.known_issue} [{attempt.signature}]"


def attach_log(report: pytest.TestReport, log: str) -> None:
    if text := _PYTEST_FRAME.sub("", log):
        report.sections.append(("Captured stdout and stderr, native code included", text))


def redact_report(report: pytest.TestReport) -> None:
    """Tracebacks show arguments, such as a child's environment, and a skip may quote an error."""
    if isinstance(report.longrepr, tuple):
        path, line, reason = report.longrepr
        report.longrepr = path, line, redact(reason)
    elif report.longrepr is not None and (clean := redact(text := str(report.longrepr))) != text:
        report.longrepr = clean
    report.sections = [(title, redact(content)) for title, content in report.sections]
