"""`report.html`: one file, with no script and nothing to fetch."""

import difflib
from functools import cache
from itertools import groupby

import jinja2
from markupsafe import Markup

from trtllm_gate import __version__
from trtllm_gate.records.run import Run
from trtllm_gate.records.summary import identity, issue_status, outcome_counts
from trtllm_gate.reports.evidence import rerun_command
from trtllm_gate.reports.matrix import STATES, by_area
from trtllm_gate.reports.report import Report, describe
from trtllm_gate.reports.text import clean, counted, web_link
from trtllm_gate.verdict.ratios import CONFIDENCE

_MOST_COLUMNS = 8  # a wider matrix is continued in another table
_HELPERS = (counted, describe, identity, issue_status, outcome_counts, rerun_command, web_link)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: clean(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {helper.__name__: helper for helper in _HELPERS}
    return environment.get_template("report.html")


def render(report: Report) -> str:
    return _template().render(
        report=report,
        marked=_marked,
        version=__version__,
        anchors=_anchors(report),
        areas=by_area(report.matrix),
        facts=_facts(report.baseline.run, report.candidate.run),
        STATES=STATES,
        MOST_COLUMNS=_MOST_COLUMNS,
        CONFIDENCE=CONFIDENCE,
    )


def _anchors(report: Report) -> dict[str, int]:
    tests = (change.test for group in report.groups for change in group.tests)
    return {test: number for number, test in enumerate(tests)}


def _marked(text: str, other: str) -> Markup:
    """`text`, with the words that `other` does not have in that place highlighted."""
    words = clean(text).split()
    edits = difflib.SequenceMatcher(None, words, clean(other).split()).get_opcodes()
    return Markup(" ").join(
        Markup("{}" if edit == "equal" else "<mark>{}</mark>").format(" ".join(words[start:end]))
        for edit, start, end, _, _ in edits
        if start < end
    )


def _facts(*runs: Run) -> dict[str, list[str]]:
    sides = [_facts_of(run) for run in runs]
    names = dict.fromkeys(name for facts in sides for name in facts)
    return {name: [facts.get(name, "") for facts in sides] for name in names}


def _facts_of(run: Run) -> dict[str, str]:
    facts = {"target": run.target, "started": run.started, "suite": run.suite}
    if runtime := run.runtime:
        facts |= {"version": runtime.version, "GPU": runtime.gpu, **runtime.versions}
        facts["capabilities"] = ", ".join(sorted(runtime.capabilities))
        facts["kind"] = runtime.kind
    details = {item for attempt in run.decisive().values() for item in attempt.details.items()}
    for name, items in groupby(sorted(details), lambda item: item[0]):
        facts[name] = ", ".join(value for _, value in items)
    return facts
