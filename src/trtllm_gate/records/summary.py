"""A run in a few lines of text."""

from collections import Counter

from trtllm_gate.records.known_issues import EVIDENCE
from trtllm_gate.records.races import with_strays_named
from trtllm_gate.records.releases import CHECKED_AGAINST_SOURCE, surprises
from trtllm_gate.records.run import SIMULATOR, SOURCE, Attempt, Issue, Outcome, Run


def summarize(run: Run) -> list[str]:
    problems = [f"problem: {problem.message}" for problem in run.problems]
    counts = f"outcomes: {outcome_counts(run)}"
    notes = [f"note: {note}" for note in version_notes(run)]
    lines = [f"runtime: {identity(run)}", counts, *problems, *notes]
    return [*lines, *known_issues(with_strays_named(run)), *_costs(run)]


def version_notes(run: Run) -> list[str]:
    """Where a release's features do not fit its version number. The features are what counts."""
    return surprises(run.runtime) if run.runtime else []


def identity(run: Run) -> str:
    runtime = run.runtime
    if runtime is None:
        return f"{run.target}, which did not start"
    if runtime.kind == SOURCE:
        upstream, ours = runtime.parts.get("upstream"), runtime.parts.get("ours")
        what = f"TensorRT-LLM {runtime.version} with no GPU"
        return f"SOURCE ({what}). Upstream's: {upstream}. Our stand-ins: {ours}"
    if runtime.simulated:
        what = f"{run.target} as version {runtime.version} on {runtime.gpu}"
        return f"SIMULATED ({what}), which says nothing about TensorRT-LLM"
    checked = runtime.version.partition("+")[0] in CHECKED_AGAINST_SOURCE
    caveat = "" if checked else " (the suite was never checked against this release's source)"
    return f"TensorRT-LLM {runtime.version} on {runtime.gpu}{caveat}"


def label_of(kind: str) -> str:
    """What follows a verdict's word, so that nobody takes it for a result on a GPU."""
    return {SOURCE: " (SOURCE, NO GPU)", SIMULATOR: " (SIMULATED)"}.get(kind, "")


def outcome_counts(run: Run) -> str:
    presumed = {issue.id for issue in run.known_issues if issue.presumed}
    results = with_strays_named(run).tests.values()
    counts = Counter(_label(result.decisive, presumed) for result in results)
    return ", ".join(f"{count} {label}" for label, count in counts.most_common()) or "no tests"


def known_issues(run: Run) -> list[str]:
    """A line for each known issue whose tests ran, and one for all that were not run."""
    attempts, lines = run.decisive(), []
    untried: dict[str, list[str]] = {}
    for issue in run.known_issues:
        if why := _why_untried(issue, attempts):
            untried.setdefault(f"{_standing(issue)} broken ({why})", []).append(issue.id)
        else:
            lines.append(f"{issue_status(issue, attempts)} {issue.link}")
    return lines + [f"{why}: {', '.join(ids)}" for why, ids in untried.items()]


def _standing(issue: Issue) -> str:
    return "presumed" if issue.presumed else "known"


def evidence_for(issue: Issue) -> str:
    """How we know of the issue, and whether that was on this release."""
    evidence = EVIDENCE.get(issue.evidence, issue.evidence)
    if not issue.presumed:
        return evidence
    return f"presumed in this release, seen in {', '.join(issue.seen)}, {evidence}"


def _why_untried(issue: Issue, attempts: dict[str, Attempt]) -> str:
    listed = [attempts[test] for test in issue.tests if test in attempts]
    if any(at.outcome is Outcome.PASSED or at.outcome.failing for at in listed):
        return ""
    return "not testable on this target" if any(at.not_testable for at in listed) else "not run"


def _label(attempt: Attempt | None, presumed: set[str]) -> str:
    if attempt is None:
        return "with no result"
    if attempt.not_testable:
        return "not testable on this target"
    if attempt.known_issue in presumed:
        return "failed as presumed issues"
    return "failed as known issues" if attempt.known_issue else attempt.outcome.value


def issue_status(issue: Issue, attempts: dict[str, Attempt]) -> str:
    listed = [attempts[test] for test in issue.tests if test in attempts]
    failed = sum(any(part.known_issue == issue.id for part in at.parts) for at in listed)
    passed = sum(attempt.outcome is Outcome.PASSED for attempt in listed)
    lead = _standing(issue) + (" issue not seen" if passed and not failed else " broken")
    counts = {"failed as expected": failed, "passed": passed}
    if seen := [f"{count} {what}" for what, count in counts.items() if count]:
        tests = f"listed tests: {', '.join(seen)}"
    else:
        tests = _why_untried(issue, attempts) or "its tests failed in another way"
    return f"{lead}: {issue.feature} ({issue.id}, {evidence_for(issue)}; {tests})"


def _costs(run: Run) -> list[str]:
    built = [build for build in run.builds if not build.cached]
    reused = {build.name for build in run.builds} - {build.name for build in built}
    building, starting = (sum(span.seconds for span in spans) for spans in (built, run.starts))
    total = sum(attempt.seconds for result in run.tests.values() for attempt in result.attempts)
    return [
        f"engine builds: {len(built)} ({len(reused)} more from the cache);"
        f" runtime starts: {len(run.starts)}",
        f"time: {run.seconds:.1f} s on {run.workers} worker(s), who spent {building:.1f} s"
        f" building, {starting:.1f} s starting runtimes and"
        f" {max(0, total - building - starting):.1f} s testing or waiting for each other",
    ]
