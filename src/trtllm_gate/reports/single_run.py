"""What `trtllm-gate run` prints about one run, which is compared with nothing."""

from collections.abc import Iterator
from pathlib import Path

from trtllm_gate.records.run import Run
from trtllm_gate.records.summary import summarize
from trtllm_gate.reports.text import clean, one_line
from trtllm_gate.reports.untested import not_tested, not_tested_line
from trtllm_gate.verdict.attempts import failures, rate_of
from trtllm_gate.verdict.changes import WHOLE_RUN
from trtllm_gate.verdict.judge import doubts_alone
from trtllm_gate.verdict.soundness import WRONG_TARGET

_SHOWN = 20


def render(run: Run, folder: Path) -> str:
    troubles = [*_failures(run), *_doubts(run)]
    if len(troubles) > _SHOWN:
        troubles[_SHOWN:] = [f"and {len(troubles) - _SHOWN} more"]
    if troubles:
        troubles.append(f"The tracebacks are in {folder / 'pytest.log'}.\n")
    return clean("\n".join([*troubles, *summarize(run), not_tested_line(not_tested(run))]))


def _failures(run: Run) -> Iterator[str]:
    for test, result in run.tests.items():
        failed, rate = failures(result), rate_of(result)
        attempt = next((at for at in failed if not at.known_issue), None)
        if attempt is None and failed and run.repeats > 1 and result.intermittent:
            attempt = failed[0]
        if attempt:
            notes = [attempt.signature]
            if attempt.known_issue:
                notes.append("a known issue")
            if rate.runs > 1:
                notes.append(f"{rate} times")
            what = f"{attempt.outcome.value} [{', '.join(notes)}]"
            yield f"{what}: {one_line(test)}\n  seen: {one_line(attempt.message)}"


def _doubts(run: Run) -> Iterator[str]:
    """The summary has the run's own problems already."""
    for doubt in doubts_alone(run):
        if doubt.test != WHOLE_RUN or doubt.signature in (WRONG_TARGET, "incomplete"):
            what = f"unknown [{doubt.signature}]"
            yield f"{what}: {one_line(doubt.test)}\n  seen: {one_line(doubt.message)}"
