"""What `trtllm-gate run` prints about one run, which is compared with nothing."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from trtllm_gate.records.run import Run
from trtllm_gate.records.summary import summarize
from trtllm_gate.reports.text import clean, counted, one_line
from trtllm_gate.reports.untested import not_tested, not_tested_line
from trtllm_gate.verdict.attempts import failures, rate_of
from trtllm_gate.verdict.changes import WHOLE_RUN
from trtllm_gate.verdict.judge import as_judged, doubts_alone
from trtllm_gate.verdict.soundness import WRONG_TARGET
from trtllm_gate.verdict.starts import failed_start

_SHOWN = 20


def render(run: Run, folder: Path) -> str:
    judged = as_judged(run)
    troubles = [*_failed_starts(judged), *_failures(judged), *_doubts(judged)]
    if len(troubles) > _SHOWN:
        troubles[_SHOWN:] = [f"and {len(troubles) - _SHOWN} more"]
    if troubles:
        troubles.append(f"The tracebacks are in {folder / 'pytest.log'}.\n")
    lines = [*troubles, *_services(run), *summarize(run), not_tested_line(not_tested(run))]
    return clean("\n".join(lines))


def _services(run: Run) -> Iterator[str]:
    for name, service in run.services.items():
        yield from (f"service {name}: {one_line(change)}" for change in service.changed)


def _failed_starts(run: Run) -> Iterator[str]:
    """Each setup's error once, however many tests it stopped."""
    starts = ((result, failed_start(result)) for result in run.tests.values())
    stopped = Counter(
        (result.setup or "a runtime", at.signature, at.message)
        for result, at in starts
        if at and not at.known_issue
    )
    for (setup, signature, error), tests in stopped.items():
        what = f"cannot start [{signature}]: {one_line(setup)}, for {counted(tests, 'test')}"
        yield f"{what}\n  seen: {one_line(error)}"


def _failures(run: Run) -> Iterator[str]:
    for test, result in run.tests.items():
        failed, rate = [at for at in failures(result) if not at.in_start], rate_of(result)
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
        if failed_start(run.tests.get(doubt.test)):
            continue
        if doubt.test != WHOLE_RUN or doubt.signature in (WRONG_TARGET, "incomplete"):
            what = f"unknown [{doubt.signature}]"
            yield f"{what}: {one_line(doubt.test)}\n  seen: {one_line(doubt.message)}"
