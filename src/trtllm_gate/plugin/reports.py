"""Making pytest's report of a test say what the record says."""

import re

import pytest

from trtllm_gate.record import Attempt
from trtllm_gate.redact import redact

SHOWN_LOG_BYTES = 16000
_PYTEST_FRAME = re.compile(
    r'^  File ".*/(?:_pytest|pluggy|xdist|execnet)/.*", line \d+ in .*\n', re.M
)


def show_failure(report: pytest.TestReport, before: Attempt, attempt: Attempt) -> None:
    """Turn `report` into that of a failure, or of an expected one."""
    headline = f"{attempt.outcome.value} [{attempt.signature}]: {attempt.message}"
    vars(report).pop("wasxfail", None)
    if not report.failed or report.longrepr is None:
        report.longrepr = headline
    else:
        _redact_traceback(report)
        report.sections.append(("Diagnosis", headline.partition("\n")[0]))
    report.outcome = "failed"
    if attempt.known_issue and before.known_issue:
        report.outcome, report.longrepr = "passed", None  # counted once already
    elif attempt.known_issue:
        report.outcome = "skipped"
        report.wasxfail = f"known issue {attempt.known_issue} [{attempt.signature}]"


def attach_log(report: pytest.TestReport, log: str) -> None:
    if text := _PYTEST_FRAME.sub("", log):
        report.sections.append(("Captured stdout and stderr, native code included", text))


def _redact_traceback(report: pytest.TestReport) -> None:
    """Tracebacks show arguments, such as a child's environment."""
    text = str(report.longrepr)
    if (clean := redact(text)) != text:
        report.longrepr = clean
