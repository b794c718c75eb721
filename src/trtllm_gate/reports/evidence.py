"""What a reader needs of one failure: its log, its likely cause and how to run it again."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.explain import Finding, explain_text
from trtllm_gate.records.run import OWN_TESTS, Run
from trtllm_gate.util.logs import excerpt
from trtllm_gate.verdict.changes import Change
from trtllm_gate.verdict.starts import failed_start

_BYTES_READ = 32 << 10
_LINES_BEFORE, _LINES_SHOWN, _LONGEST_LINE = 4, 24, 600
_REPEATS = 5  # for a failure that shows only now and then


@dataclass(frozen=True)
class Side:
    folder: Path
    run: Run


@dataclass(frozen=True)
class Evidence:
    log: str
    finding: Finding | None


def examine(change: Change, side: Side) -> Evidence:
    log = _read(side.folder, log_of(change, side))
    finding = _likeliest(explain_text(f"{log}\n{change.message[:_BYTES_READ]}"), change.signature)
    lines = log.rstrip().split("\n")
    in_log = finding and finding.line <= len(lines)
    start = finding.line - 1 - _LINES_BEFORE if finding and in_log else len(lines) - _LINES_SHOWN
    shown = lines[max(0, start) :][:_LINES_SHOWN]
    return Evidence("\n".join(map(_shortened, shown)), finding)


def log_of(change: Change, side: Side) -> str:
    """Within the side's run folder. A change itself names only the candidate's log."""
    start = failed_start(side.run.tests.get(change.test)) if change.cannot_start else None
    return start.log if start else change.log


def rerun_command(change: Change, run: Run) -> str:
    """With `--runxfail`, a known issue fails its test like any other bug."""
    if (result := run.tests.get(change.test)) is None:
        return ""
    repeat = ["--repeat", str(_REPEATS)] if result.intermittent else []
    known = any(part.known_issue for attempt in result.attempts for part in attempt.parts)
    words = ["trtllm-gate", "run", run.target, "--out", "rerun", *repeat, "--", *run.options]
    words += ["--runxfail"] if known else []
    if not change.test.startswith(OWN_TESTS):
        return shlex.join([*words, change.test])
    # This id is no path, and the user's paths add to the suite instead of narrowing it.
    names = change.test.partition("[")[0].rpartition("/")[2].split("::")
    return shlex.join([*words, *run.own_paths, "-k", " and ".join(names)])


def _read(folder: Path, name: str) -> str:
    """A saved run may come from anywhere, so its record cannot name a file outside its folder."""
    try:
        path = (folder / name).resolve()
        if not (path.is_relative_to(folder.resolve()) and path.is_file()):
            return ""
        return excerpt(path, 0, path.stat().st_size, _BYTES_READ)
    except (OSError, ValueError):
        return ""


def _likeliest(findings: list[Finding], signature: str) -> Finding | None:
    """The harness read the whole log, so the text that it named outranks a stray one."""
    causes = [finding for finding in findings if not finding.symptom]
    named = [finding for finding in causes if finding.id == signature]
    return next(iter(named or causes or findings), None)


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
