"""What the reports call a cause, and what they tell a user to do about it."""

from dataclasses import dataclass, replace

from trtllm_gate.explain import Finding
from trtllm_gate.records.known_issues import EVIDENCE, KnownIssue
from trtllm_gate.records.races import RACE
from trtllm_gate.records.run import SIMULATOR, Run
from trtllm_gate.records.signatures import API_MISMATCH, CATALOGUE, INPUT_REJECTED, NOT_IN_SIMULATOR
from trtllm_gate.reports.text import in_words, one_line, some, web_link
from trtllm_gate.verdict.attempts import STAND_IN_SIGNATURES, counted_attempt
from trtllm_gate.verdict.changes import FAILURES, WHOLE_RUN, Change, Effect, Kind
from trtllm_gate.verdict.repeats import has_it_now_and_then

_FATES = {
    Kind.REGRESSION: "breaks",
    Kind.CHANGED: "fails in a new way",
    Kind.NEW_FAILING: "is new, and fails",
    Kind.STILL_FAILING: "fails on both sides",
}
_LEADS = {
    Kind.UNKNOWN: "No usable result",
    Kind.LOST: "No longer supported",
    Kind.REFUSED: "Now refused, and never worked",
    Kind.OTHER_ERROR: "Another kind of error",
    Kind.NOT_APPLICABLE: "Private API that no longer fits",
}
_WHO_CANNOT_START = {
    "baseline": "The baseline cannot start",
    "candidate": "The candidate cannot start",
    "both": "Neither side can start",
}
_MEANINGS = {signature.id: signature.meaning for signature in CATALOGUE}
_REJECTED = "The release rejects a keyword, flag, option or name that you gave it."
_NOT_IN_SIMULATOR = "The simulator lacks something that the test uses. The release may have it."
_MIGRATE = "Move off it, and accept its loss in the policy. Its successor must pass, or be waived."
_USE_SOURCE = "Run it on the release's own code, with a target such as source:1.0.0."


@dataclass(frozen=True)
class Words:
    title: str
    fate: str = ""
    cause: str = ""
    remedy: str = ""
    """What to do on the candidate, in a line."""
    advice: str = ""
    """The known issue's whole note."""
    caution: str = ""
    """Why these runs may not be enough to tell."""
    issue: str = ""
    """The known issue's id, and how we know of it."""
    link: str = ""
    fix: str = ""


def words_for(
    changes: list[Change],
    issue: KnownIssue | None,
    finding: Finding | None,
    baseline: Run,
    run: Run,
) -> Words:
    """`run` is the one that has the failure, and `finding` is what its log shows."""
    first = changes[0]
    plain = "::" in first.test and not first.cannot_start
    words = Words(
        _title(changes, issue, run),
        fate=_FATES.get(first.kind, "") if plain else "",
        cause=_MEANINGS.get(first.signature, "") if first.kind is not Kind.REQUIRED else "",
        caution=_caution(first, baseline, run),
    )
    if first.kind is Kind.LOST and "::" not in first.test and not first.excuse:
        return replace(words, remedy=_MIGRATE)
    if ours := _our_own_cause(first, run.kind):
        return replace(words, cause=ours[0], remedy=ours[1])
    if finding:
        remedy = "" if finding.symptom else finding.advice
        words = replace(words, cause=finding.cause, remedy=remedy, link=web_link(finding.link))
    if issue is None:
        return words
    return replace(
        words,
        remedy=issue.remedy or words.remedy or issue.note,
        advice=issue.note if issue.remedy or words.remedy else "",
        issue=f"{issue.id}, {_evidence(issue, run)}" if first.known_issue else f"like {issue.id}",
        link=web_link(issue.link) or words.link,
        fix=web_link(issue.fix),
    )


def _evidence(issue: KnownIssue, run: Run) -> str:
    evidence, seen = EVIDENCE.get(issue.evidence, issue.evidence), ", ".join(issue.seen)
    if run.runtime and issue.is_presumed_in(run.runtime.version):
        return f"presumed in this release, seen in {seen}, {evidence}"
    return f"seen in {seen}, {evidence}" if seen else evidence


def _our_own_cause(change: Change, kind_of_run: str) -> tuple[str, str] | None:
    """The cause and the remedy, where what `explain` knows of upstream's errors would mislead."""
    mismatch = change.signature == API_MISMATCH
    if change.signature == INPUT_REJECTED or (mismatch and change.kind is Kind.REGRESSION):
        return _REJECTED, "Change or remove it. `trtllm-gate preflight` finds its other uses."
    if change.signature == NOT_IN_SIMULATOR or (mismatch and kind_of_run == SIMULATOR):
        return _NOT_IN_SIMULATOR, _USE_SOURCE
    if change.signature in STAND_IN_SIGNATURES:
        return _MEANINGS[change.signature], "Run these tests on a GPU, or deselect them."
    return None


def _caution(change: Change, baseline: Run, run: Run) -> str:
    if change.effect is Effect.SHOWN or change.cannot_start:
        return ""
    attempt = counted_attempt(run.tests.get(change.test))
    listed = attempt and has_it_now_and_then(baseline, change.test, attempt)
    if change.kind is Kind.REGRESSION and listed:
        return "The baseline has this issue too, now and then. Check again with --repeat 10."
    if change.kind is Kind.STILL_FAILING:
        return (
            "It fails on both sides. That leaves a doubt in your own tests and inputs, in a setup"
            " that passed no test, and under a strict policy."
        )
    return ""


def _title(changes: list[Change], issue: KnownIssue | None, run: Run) -> str:
    first = changes[0]
    if first.test == WHOLE_RUN and first.kind is Kind.REGRESSION:
        return "The candidate does not import"
    if "::" not in first.test:
        about_an_area = first.kind is Kind.UNKNOWN and first.test.startswith(("tests/", "perf"))
        return one_line(f"{first.test}: {first.message}" if about_an_area else first.message)
    if first.cannot_start:
        setups = {run.tests[it.test].setup for it in changes if it.test in run.tests} - {""}
        return one_line(f"{_WHO_CANNOT_START[first.cannot_start]} {some(sorted(setups), 3)}")
    if issue:
        return one_line(issue.feature)
    if first.signature == RACE:
        return "A race, when other work shares the GPU"
    result = run.tests.get(first.test)
    what = _tests_in_words([it.test for it in changes], with_areas=not (result and result.service))
    if first.kind is Kind.NOT_APPLICABLE and first.signature:
        return one_line(f"Not compared: {what}")
    if first.kind not in FAILURES:
        return one_line(f"{_LEADS[first.kind]}: {what}")
    rejected = first.message.partition("\n")[0] if first.signature == INPUT_REJECTED else ""
    return one_line(f"{what}: {rejected}" if rejected else what)


def _tests_in_words(tests: list[str], with_areas: bool) -> str:
    """Such as "serve: log probs, echo and 2 more [streamed]", with the parameters of all."""
    names = list(dict.fromkeys(map(in_words, tests)))
    areas = sorted({test.split("/")[1] for test in tests if test.startswith("tests/")})
    first, *others = (test.partition("[")[2].removesuffix("]").split("-") for test in tests)
    shared = "-".join(word for word in first if all(word in each for each in others))
    where = f"{some(areas, 3)}: " if areas and with_areas else ""
    return f"{where}{some(names, 2)}{f' [{shared}]' if shared else ''}"
